"""What a scene is, and how its traces are scored."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from support.programs import waitspan
from support.traces import read_jsonl

from diagnose.stage import Stage

MS = 1_000_000
PASS_MARK = 0.9
LEAST_SLOW = 3
LEAST_HEALTHY = 20


@dataclass
class Answer:
    """The planted truth. The texts are regular expressions, searched for in the culprit's."""

    causes: tuple
    pids: tuple
    thread: str = ""
    function: str = ""
    object: str = ""
    request: str = ""  # only the roots so named are scored
    slow: int = 0  # replaces the scene's, where the daemon itself timed the stall
    evidence: Callable = lambda root: True

    def given_by(self, root):
        def culprit(part):
            return root.attrs.get(f"waitspan.culprit.{part}", "")

        return (
            root.attrs["waitspan.cause"] in self.causes
            and culprit("pid") in self.pids
            and all(
                re.search(getattr(self, p), culprit(p)) for p in ("thread", "function", "object")
            )
            and self.evidence(root)
        )


@dataclass
class Scene:
    daemon: str
    play: Callable  # play(stage, planted) traces the daemon, and returns the Answer
    slow: int  # requests that took this long are scored
    natural: bool  # a healthy daemon has such waits too, only shorter

    @property
    def name(self):
        return self.play.__name__


SCENES = {}


def scene(daemon, slow_ms, natural=False):
    def register(play):
        SCENES[play.__name__] = Scene(daemon, play, slow_ms * MS, natural)
        return play

    return register


@dataclass
class Score:
    blamed: list  # roots that give the answer
    others: list
    planted: bool

    @property
    def total(self):
        return len(self.blamed) + len(self.others)

    @property
    def passed(self):
        if self.planted:
            return self.total >= LEAST_SLOW and len(self.blamed) >= PASS_MARK * self.total
        return self.total >= LEAST_HEALTHY and not self.blamed

    def explain(self):
        """The count, and what the slowest wrong ones said."""
        wrong = sorted(self.others if self.planted else self.blamed, key=lambda r: -r.duration)
        summaries = [f"  {root.attrs['waitspan.summary']}" for root in wrong[:5]]
        return "\n".join([f"{len(self.blamed)} of {self.total} name the planted cause", *summaries])


def score(scene, planted, folder, cluster):
    """Plays a scene. `cluster()` gives Ceph to those that need it.

    With the stall, every slow request in the recording is scored. Without it, the traces that were
    kept by default are: the slowest of each second.
    """
    with Stage(folder, cluster) as stage:
        answer = scene.play(stage, planted)
    roots = stage.kept
    if planted:
        slow = folder / "slow.jsonl"
        waitspan(
            "report",
            stage.recording,
            "--slower-than",
            f"{answer.slow or scene.slow}ns",
            "--min-wait",
            "1ms",
            "-o",
            slow,
        )
        roots = read_jsonl(slow)

    result = Score([], [], planted)
    for root in filter(lambda root: re.search(answer.request, root.name), roots):
        counts = planted or not scene.natural or root.duration >= scene.slow
        (result.blamed if counts and answer.given_by(root) else result.others).append(root)
    return result
