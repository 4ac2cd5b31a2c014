"""Plays a few quick scenes of `make diagnose`."""

import contextlib
import functools
import json

import pytest
from diagnose.cluster import split_cluster
from diagnose.playing import play
from diagnose.readings import score_readings
from diagnose.scenes import SCENES
from diagnose.scoring import AFTER, DURING, MIDDLE, READINGS, RIGHT, VAGUE, WRONG

# The scenes that CI plays, and the readings of each that must be right. The others may be vague,
# which for a healthy one means that the machine truly held a client up.
ALWAYS = (DURING, MIDDLE, AFTER)
# I/O that was submitted before the attach has no owner, and a MariaDB lock no holder.
FROM_THE_START = (DURING, AFTER)
IN_CI = {
    "flush_stall": ALWAYS,
    "leaders_sync": ALWAYS,
    "held_mutex": ALWAYS,
    "held_flock": ALWAYS,
    "deadlock_unprobed": ALWAYS,
    "row_lock": ALWAYS,
    "lone_waiter": ALWAYS,
    "mysql_row_lock": FROM_THE_START,
    "slow_drive": ALWAYS,
    "io_limit": ALWAYS,
    "flooded_drive": FROM_THE_START,
    "frozen_filesystem": ALWAYS,
    "nagle": ALWAYS,
    "slow_server": ALWAYS,
    "inactive_group": ALWAYS,
    "hung_replica": ALWAYS,
    "untraced_replica": ALWAYS,
    "frozen_primary": ALWAYS,
}


@pytest.fixture(scope="module")
def played(needs_root, tmp_path_factory):
    """played(name) is the folder of a scene, which is played once."""
    with contextlib.ExitStack() as stack:
        cluster = functools.cache(lambda: stack.enter_context(split_cluster()))

        @functools.cache
        def folder_of(name):
            folder = tmp_path_factory.mktemp(name)
            play(SCENES[name], folder, cluster)
            return folder

        yield folder_of


@pytest.mark.parametrize("name", IN_CI)
def test_a_planted_stall_is_named_with_default_options(name, played):
    verdicts = score_readings(played(name))
    assert {r: verdicts[r] for r in IN_CI[name] if verdicts[r].word != RIGHT} == {}
    assert {r: each for r, each in verdicts.items() if each.word not in (RIGHT, VAGUE)} == {}


def test_a_proxy_names_its_silent_backend_and_never_the_other(played):
    folder = played("silent_backend")
    # A request that was read together with another stays unknown, so a reading may be vague.
    assert {verdict.word for verdict in score_readings(folder).values()} <= {RIGHT, VAGUE}
    (silent,) = json.loads((folder / "answer.json").read_text())["owners"]
    assert (
        f"waiting for 127.0.0.1{silent['known_as']}" in (folder / "during/screen.txt").read_text()
    )


def test_a_replay_scores_as_the_tracers_did(played, tmp_path):
    folder = played("held_mutex")
    assert score_readings(folder, replay_into=tmp_path) == score_readings(folder)


def test_a_real_reading_is_wrong_if_the_decoy_had_been_the_cause(played, tmp_path):
    folder = played("held_mutex")
    answer = json.loads((folder / "answer.json").read_text())
    answer["owners"], answer["bystanders"] = answer["bystanders"], answer["owners"]
    (tmp_path / "answer.json").write_text(json.dumps(answer))
    for name in ["times.json", "clients", *READINGS]:
        (tmp_path / name).symlink_to(folder / name)
    verdict = score_readings(tmp_path)[AFTER]
    assert verdict.word == WRONG and "blames the keeper thread" in verdict.reason
