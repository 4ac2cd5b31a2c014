"""The event stream of a recording, with names in place of ids."""

import json
import subprocess
import time
from types import SimpleNamespace

from support.programs import BUILD

DUMPER = BUILD / "tests/tools/dump_events"
IOWAIT, THROTTLED, FAULT, START_UNSEEN, END_UNSEEN, SIGNALLED = (1 << bit for bit in range(6))
POSITIONED, EARLY, DRAINED, SERVER, UNACCEPTED = (1 << bit for bit in range(5))


class Events(list):
    """Reading one fails if an event uses an id that no earlier one has defined."""

    @classmethod
    def read(cls, recording):
        lines = subprocess.check_output([DUMPER, recording]).splitlines()
        events = cls(SimpleNamespace(**json.loads(line)) for line in lines)
        known = {"probe": {-1: None}, "object": {0: None}, "stack": {}, "thread": {0: None}}
        for event in events:
            if event.type in known:
                key = event.tid if event.type == "thread" else event.id
                known[event.type][key] = event
            _resolve(event, known)
        return events

    def of(self, *types, **wanted):
        """Those of these types whose fields have these values."""
        return Events(
            event
            for event in self
            if event.type in types
            and all(getattr(event, key) == value for key, value in wanted.items())
        )

    def during(self, function):
        """What happened, on any thread, inside the one call of a probed function."""
        (entry,) = self.of("enter", function=function)
        (end,) = self.of("exit", function=function)
        inside = Events(event for event in self if entry.time <= event.time <= end.time)
        inside.tid = entry.tid
        return inside

    def blocked_in(self, function):
        """The waits of the calling thread, in the one call of a probed function."""
        inside = self.during(function)
        return Events(e for e in inside.of("wait", tid=inside.tid) if e.state != "runnable")


def events_once(tracer, condition):
    """Reads a running tracer's recording until the condition holds of its events."""
    deadline, events = time.monotonic() + 30, Events()
    while not condition(events):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
        if tracer.recording.stat().st_size:
            events = Events.read(tracer.recording)
    return events


def _resolve(event, known):
    threads = known["thread"]
    event.thread = threads[event.tid] and threads[event.tid].name
    if event.type in ("enter", "exit", "probe_state"):
        probe = known["probe"][event.probe]
        event.function = probe and probe.name
    if event.type in ("enter", "exit"):
        event.values = dict(event.values)
    if event.type in ("wait", "open_wait", "send", "receive", "unread"):
        event.object = known["object"][event.object]
    if event.type in ("wait", "open_wait"):
        event.waker, event.cpu_holder = threads[event.waker], threads[event.cpu_holder]
        event.lock_holder = threads[event.lock_holder]
        event.duration = event.time - event.start
    if event.type == "sample":
        event.functions = known["stack"][event.stack].functions
