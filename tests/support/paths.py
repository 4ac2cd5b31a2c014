"""Checks that hold for every trace, and ways to run a program with a planted cause."""

from support.jaeger import walk, warnings
from support.programs import build_target
from support.tasks import PRIORITY

ACTIVITIES = "cpu runqueue throttled disk network sleep memory stopped peer unknown".split()
# A shared machine can be the true cause, and the kernel drops a wake-up now and then.
EXCUSES = ("runqueue", "unknown")


def start_target(processes, source, *arguments, **options):
    """Starts a program that includes stage.h, and waits until it is ready."""
    target = processes.start(*PRIORITY, build_target(source), *arguments, **options)
    assert target.stdout.readline() == "ready\n"
    return target


def cue(*targets):
    for target in targets:
        target.stdin.write("\n")
        target.stdin.flush()


def own(root, name):
    """Leaves out the calls of other requests that this one waited behind."""
    return [span for span in root.named(name) if not span.attrs.get("waitspan.foreign")]


def assert_adds_up(root):
    assert sum(span.share for span in root.walk()) == root.duration
    assert sum(root.total(activity) for activity in ACTIVITIES) == root.duration


def blames(root, cause, **culprit):
    return root.attrs["waitspan.cause"] == cause and all(
        root.attrs.get(f"waitspan.culprit.{key}") == value for key, value in culprit.items()
    )


def assert_mostly(roots, is_right, part=0.8, excuses=EXCUSES):
    """That part of the requests is right, and the others have an excuse: never a wrong name."""
    others = [root for root in roots if not is_right(root)]
    said = "\n".join(root.attrs["waitspan.summary"] for root in others)
    assert all(root.attrs["waitspan.cause"] in excuses for root in others), said
    assert roots and len(others) <= len(roots) * (1 - part) + 1e-9, said


def jaeger_agreement(jaeger, roots, rule):
    """The part of the time in which Jaeger's walk is in the span that holds our path."""
    agreed = 0
    for root in roots:
        spans = {span.id: span for span in root.walk()}
        stored = jaeger.trace(root.trace_id, len(spans))
        assert {span["spanID"] for span in stored["spans"]} == set(spans)
        assert warnings(stored) == []
        walked = dict.fromkeys(spans, 0)
        for span_id, start, end in walk(stored, rule):
            walked[span_id] += (end - start) * 1000
        agreed += sum(min(walked[span_id], span.share) for span_id, span in spans.items())
    return agreed / sum(root.duration for root in roots)
