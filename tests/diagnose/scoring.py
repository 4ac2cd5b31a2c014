"""Scores one reading: what waitspan showed, against what was planted and what the clients saw."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from diagnose.answer import MS
from diagnose.output import Suspect

RIGHT, VAGUE, MISSED, WRONG = WORDS = ("right", "vague", "missed", "wrong")
# Not a score: the scene failed, or its clients met no stall.
BROKEN = "broken"
HEALTHY, DURING, MIDDLE, AFTER = READINGS = ("healthy", "during", "middle", "after")

TOLERANCE = 0.1
PASS_MARK = 0.9
# These say where a request waited, and not that the thread there was at fault.
PLACES = ("unknown", "peer", "network")
# A busy machine can truly keep a request from a CPU for this long.
CROWDED = 1000 * MS


class Verdict(NamedTuple):
    word: str
    reason: str = ""


class Request(NamedTuple):
    """As its client timed it, in nanoseconds from 1970."""

    client: str
    sent: int
    answered: int


@dataclass
class Truth:
    """What happened around one reading. The tracer ends between `interrupted` and `exited`."""

    reading: str
    requests: list
    planted: int
    released: int
    attached: int
    interrupted: int
    exited: int

    def slowest(self, client=None):
        """The longest wait that fell within the reading, which a tracer can't help seeing."""
        waits = (
            min(each.answered, self.interrupted) - max(each.sent, self.attached)
            for each in self.requests
            if client in (None, each.client)
        )
        return max([0, *waits])

    def slowest_possible(self, elapsed):
        """The same with its time before the attach, and until the tracer's last moment."""
        end = max(self.interrupted, min(self.exited, self.attached + elapsed))
        start = min(self.attached, self.interrupted - elapsed)
        waits = (min(e.answered, end) - e.sent for e in self.requests if e.answered > start)
        return max([0, *waits])

    def bears_out(self, claim):
        """Whether any client was waiting for half of that time."""
        return any(
            2 * overlap(claim, each.sent, each.answered) >= claim.duration for each in self.requests
        )


def overlap(claim, start, end):
    return min(claim.end, end) - max(claim.start, start)


def ms(duration):
    return f"{duration / MS:,.1f} ms"


def _has(claim, pattern):
    return any(re.match(pattern, fact) for fact in claim.facts)


def _accusation(claim, answer):
    """What is wrong with whom or what a claim blames, if anything."""
    # Beside a holder or a silent peer, the place is only where the victim sits.
    only_a_place = claim.cause in PLACES and (claim.holder or claim.awaited)
    on_the_wire = claim.cause == "network" and "network" in answer.causes
    culprit = Suspect() if only_a_place or on_the_wire else claim.culprit

    # Whatever else runs on the machine can truly have had the CPU, the other tracers included.
    parties = [*answer.owners, *answer.bystanders]
    by_outsider = claim.cause == "runqueue" and not any(p.is_(claim.holder) for p in parties)
    holder = Suspect() if by_outsider else claim.holder

    for suspect in filter(None, [holder, claim.awaited, culprit]):
        if not any(owner.is_(suspect) for owner in answer.owners):
            for bystander in answer.bystanders:
                if bystander.is_(suspect):
                    return f"blames {bystander.title}"
    for suspect in filter(None, [holder, claim.cause not in PLACES and culprit]):
        if not any(owner.may_be(suspect) for owner in answer.owners):
            return f"blames {suspect}"
    if claim.cause not in (*answer.causes, "unknown", "peer"):
        return f"blames {claim.cause}"
    if answer.reason and claim.reason not in ("", answer.reason):
        return f"gives the reason {claim.reason}"
    if claim.deadlock and not answer.deadlock:
        return "tells of a deadlock"
    return None


def _omission(claim, answer, reading):
    """What a claim that blames nobody wrongly has left out, if anything."""
    named = [claim.holder, claim.awaited]
    if claim.cause != "unknown" or claim.deadlock:
        named.append(claim.culprit)
    if claim.cause in PLACES:
        named.append(Suspect(name=claim.object))
    if answer.state:
        if not re.search(answer.state, claim.state):
            return f"doesn't say {answer.state}"
    elif not any(owner.is_(suspect) for owner in answer.owners for suspect in named):
        return f"doesn't blame {answer.owners[0].title}"
    elif claim.cause not in answer.causes:
        return f"doesn't say {' or '.join(answer.causes)}"
    if answer.reason not in ("", "none", claim.reason):
        return f"doesn't give the reason {answer.reason}"
    if answer.deadlock and not claim.deadlock:
        return "doesn't say that it is a deadlock"
    for wanted, given in [(answer.function, claim.function), (answer.object, claim.object)]:
        if not re.search(wanted, given):
            return f"doesn't name {wanted}"
    for fact in [*answer.shows, *(answer.shows_after if reading == AFTER else [])]:
        if not _has(claim, fact):
            return f"lacks {fact}"
    for name, share in answer.spans.items():
        spent = sum(time for span, time in claim.spans.items() if re.match(name, span))
        if spent < share * claim.duration:
            return f"has under {share:.0%} in {name}"
    return None


def _is_crowding(claim, answer):
    return (
        claim.cause == "runqueue" and claim.cause not in answer.causes and claim.duration < CROWDED
    )


def judge(claim, answer, reading):
    """Whether one claim is right, vague or wrong."""
    if _is_crowding(claim, answer):
        return Verdict(VAGUE, f'the machine was busy: "{claim.summary}"')
    if accusation := _accusation(claim, answer):
        return Verdict(WRONG, f'{accusation}: "{claim.summary}"')
    if omission := _omission(claim, answer, reading):
        return Verdict(VAGUE, f'{omission}: "{claim.summary}"')
    return Verdict(RIGHT)


def _invention(shown, answer, truth):
    """A stall that no client met, if one is shown. Short of a tenth of a second, it is noise."""
    least, possible = max(answer.slow, 100 * MS), truth.slowest_possible(shown.elapsed)
    if shown.slowest >= max(least, 2 * possible):
        return f"shows {ms(shown.slowest)}, and no client waited over {ms(possible)}"
    for claim in shown.headlines + shown.traces:
        if claim.duration >= least and not _is_crowding(claim, answer):
            if not truth.bears_out(claim):
                return f'no client was waiting then: "{claim.summary}"'
    return None


def _score_healthy(shown, answer, truth):
    if answer.counts_requests and answer.gives_latency and not shown.requests:
        return Verdict(MISSED, "shows none of the clients' requests")
    for claim in shown.incidents:
        word = VAGUE if truth.bears_out(claim) else WRONG
        return Verdict(word, f'shows an incident: "{claim.summary}"')
    for claim in shown.stuck:
        return Verdict(VAGUE, f'a client truly was stuck: "{claim.summary}"')
    # Any daemon has a slow request now and then, but not one with the stall's own spans.
    for claim in shown.traces if answer.spans else []:
        if judge(claim, answer, HEALTHY).word == RIGHT:
            return Verdict(WRONG, f'names what was not planted: "{claim.summary}"')
    return Verdict(RIGHT)


def _latency_error(shown, answer, truth):
    least, most = truth.slowest(), truth.slowest_possible(shown.elapsed)
    if not (1 - TOLERANCE) * least <= shown.slowest <= (1 + TOLERANCE) * most:
        nearest = least if shown.slowest < least else most
        return f"the slowest is {ms(shown.slowest)}, and the client's {ms(nearest)}"
    for client, fact in answer.victims.items() if truth.reading == AFTER else []:
        given = max((claim.duration for claim in shown.traces if _has(claim, fact)), default=0)
        if given < (1 - TOLERANCE) * truth.slowest(client):
            return f"no trace shows that a {client} waited {ms(truth.slowest(client))}"
    return None


def _score_stall(shown, answer, truth):
    end = truth.exited if answer.leaves_backlog else truth.released

    def of_the_stall(claims):
        return [
            claim
            for claim in sorted(claims, key=lambda claim: -claim.duration)
            if overlap(claim, truth.planted, end) >= answer.slow
            and (not claim.name or re.search(answer.request, claim.name))
        ]

    headlines, traces = of_the_stall(shown.headlines), of_the_stall(shown.traces)
    on_screen = [judge(claim, answer, truth.reading) for claim in headlines]
    in_traces = [judge(claim, answer, truth.reading) for claim in traces]

    def tally(word):
        count = sum(verdict.word == word for verdict in in_traces)
        first = next(verdict for verdict in on_screen + in_traces if verdict.word == word)
        return Verdict(word, f"{count} of {len(traces)} slow traces; {first.reason}")

    if any(verdict.word == WRONG for verdict in on_screen + in_traces):
        return tally(WRONG)
    for claim in shown.stuck:
        words = Suspect(name=claim.summary)
        if not any(owner.may_be(words) for owner in answer.owners):
            for bystander in filter(lambda party: party.is_(words), answer.bystanders):
                return Verdict(WRONG, f'a stuck request names {bystander.title}: "{claim.summary}"')
    # The table has no holders, so only its confident rows can be judged.
    row = shown.leading_row
    if row and headlines and row.cause not in (*PLACES, "runqueue") and not answer.request:
        if accusation := _accusation(row, answer):
            return Verdict(WRONG, f'the table {accusation}: "{row.summary}"')

    if all(_is_crowding(claim, answer) for claim in headlines):
        owner_blocked = not answer.counts_requests and any(
            owner.is_(thread) and duration >= answer.slow
            for thread, duration in shown.blocked
            for owner in answer.owners
        )
        if shown.stuck or owner_blocked or 2 * shown.slowest >= truth.slowest():
            return Verdict(VAGUE, "the screen shows a wait, and not its cause")
        lost = f", with {shown.lost} requests lost" if shown.lost else ""
        return Verdict(
            MISSED, f"shows {ms(shown.slowest)}{lost}, and a client waited {ms(truth.slowest())}"
        )

    right = sum(verdict.word == RIGHT for verdict in in_traces)
    if on_screen[0].word != RIGHT or right < PASS_MARK * len(traces):
        return tally(VAGUE)
    if not re.search(answer.says, shown.text):
        return Verdict(VAGUE, f"the screen doesn't say {answer.says}")
    if answer.gives_latency and (error := _latency_error(shown, answer, truth)):
        return Verdict(VAGUE, error)
    return Verdict(RIGHT)


def score(shown, answer, truth):
    if invention := _invention(shown, answer, truth):
        return Verdict(WRONG, invention)
    if truth.reading == HEALTHY:
        return _score_healthy(shown, answer, truth)
    if not answer.causes:
        said = re.search(answer.says, shown.text)
        return Verdict(RIGHT) if said else Verdict(MISSED, f"the screen doesn't say {answer.says}")
    if truth.slowest() < answer.slow:
        return Verdict(BROKEN, f"no client waited over {ms(truth.slowest())}")
    return _score_stall(shown, answer, truth)


def shortfalls(results):
    """The ways in which the verdicts, by scene and then by reading, fall short of the bar."""

    def words(*readings):
        return [verdicts[reading].word for verdicts in results.values() for reading in readings]

    found = [
        f"{n} {word}" for word in (WRONG, MISSED, BROKEN) if (n := words(*READINGS).count(word))
    ]
    for readings, mark in [([HEALTHY], 1), ([AFTER], 1), ([DURING, MIDDLE], PASS_MARK)]:
        right, total = words(*readings).count(RIGHT), len(words(*readings))
        if right / total < mark:
            found.append(f"{' and '.join(readings)}: {right} of {total} right, not {mark:.0%}")
    return found
