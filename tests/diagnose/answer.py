"""A scene's expected answer, as plain data that is saved beside its recordings.

Every text to be matched is a regular expression.
"""

import re
from dataclasses import dataclass, field

MS = 1_000_000


@dataclass
class Party:
    """Someone who can be blamed: some processes, or some threads of one."""

    title: str  # for the scorer's reasons
    pids: tuple = ()
    thread: str = ""  # the whole of its name
    known_as: str = ""  # its name or address in a text

    def _agreements(self, suspect):
        """One for each of our marks: whether the suspect has it, or None if that isn't told."""
        if self.pids and suspect.pid:
            yield suspect.pid in self.pids
        elif self.known_as and suspect.name:
            yield bool(re.search(self.known_as, suspect.name))
        elif not self.thread:
            yield None
        if self.thread:
            yield bool(re.fullmatch(self.thread, suspect.thread)) if suspect.thread else None

    def is_(self, suspect):
        return all(self._agreements(suspect))

    def may_be(self, suspect):
        return False not in self._agreements(suspect)


@dataclass
class Answer:
    """What was planted, and by whom. The fields after `slow_ms` ask for more than that."""

    causes: tuple  # activities, any of which is right; none if no client is to meet a stall
    owners: list  # parties, any of which is right
    bystanders: list  # parties at whom not even an `unknown` may point
    slow_ms: float = 300  # a request that took this long met the stall

    state: str = ""  # the daemon's own word, which is an answer with no cause or owner beside it
    reason: str = ""  # any other is wrong; "none" if there is no signal for one
    function: str = ""  # the culprit's
    object: str = ""  # the culprit's
    deadlock: bool = False
    leaves_backlog: bool = False  # so requests that come after the release meet the stall too
    shows: tuple = ()  # "attribute=value", anywhere in the trace
    shows_after: tuple = ()  # the same, of the reading after the stall alone
    spans: dict = field(default_factory=dict)  # the least share of the request, by a span's name
    says: str = ""  # on the screen

    request: str = ""  # only requests of this name are asked for the cause
    # By a client's name, the "attribute=value" of its requests. Their slowest must be right too.
    victims: dict = field(default_factory=dict)
    counts_requests: bool = True  # False if the tracer has nothing to tell requests by
    gives_latency: bool = True  # False if it can only guess at them

    @property
    def slow(self):
        return int(self.slow_ms * MS)

    @classmethod
    def from_json(cls, saved):
        parties = {key: [Party(**each) for each in saved[key]] for key in ("owners", "bystanders")}
        return cls(**saved | parties)
