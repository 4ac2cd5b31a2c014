"""One scene of `make diagnose` for each daemon."""

import pytest
from diagnose.scenes import SCENES
from diagnose.scoring import score


@pytest.mark.parametrize(
    "name", ["flush_stall", "append_only_sync", "row_lock", "stopped_replica", "journal_round_trip"]
)
def test_a_planted_stall_is_named_with_default_options(name, needs_root, request, tmp_path):
    result = score(SCENES[name], True, tmp_path, lambda: request.getfixturevalue("ceph"))
    assert result.passed, result.explain()
