"""What waitspan showed. Only this file knows the shape of --json and the attributes' names."""

import re
from dataclasses import dataclass, field


@dataclass
class Suspect:
    pid: int = 0
    name: str = ""  # of a process, or an address
    thread: str = ""

    def __bool__(self):
        return bool(self.pid or self.name or self.thread)

    def __str__(self):
        return " ".join(filter(None, [self.name, self.pid and f"({self.pid})", self.thread]))


@dataclass
class Claim:
    """One statement of a cause: a trace, an incident, or the leading row of the screen's table."""

    cause: str
    summary: str
    name: str = ""
    start: int = 0
    duration: int = 0
    culprit: Suspect = field(default_factory=Suspect)
    holder: Suspect = field(default_factory=Suspect)
    awaited: Suspect = field(default_factory=Suspect)
    state: str = ""
    reason: str = ""
    function: str = ""
    object: str = ""
    deadlock: bool = False
    facts: frozenset = frozenset()  # "attribute=text", from the whole trace
    spans: dict = field(default_factory=dict)  # total durations, by name and Ceph object

    @property
    def end(self):
        return self.start + self.duration


@dataclass
class Shown:
    text: str  # the screen
    elapsed: int
    requests: int
    lost: int
    slowest: int  # the longest time that the screen gives a request or a stall
    stuck: list  # claims, which are only a sentence and an age
    blocked: list  # of (Suspect, duration)
    headlines: list  # the claims on the screen, incidents and requests
    incidents: list
    leading_row: Claim | None
    traces: list  # the claims of the slow traces


def _suspect(attributes, prefix):
    pid, process, thread = (attributes.get(prefix + key) for key in ("pid", "process", "thread"))
    return Suspect(pid or 0, process or "", str(thread or ""))


def _trace_claim(root):
    attributes, facts, spans = root.attrs, set(), {}
    for span in root.walk():
        name = f"{span.name} {span.attrs.get('ceph.object', '')}".strip()
        spans[name] = spans.get(name, 0) + span.duration
        for each in [span.attrs, *(of_event for _, of_event in span.events)]:
            facts.update(each.items())
    return Claim(
        attributes.get("waitspan.cause", "unknown"),
        attributes.get("waitspan.summary", ""),
        root.name,
        root.start,
        root.duration,
        culprit=_suspect(attributes, "waitspan.culprit."),
        holder=_suspect(attributes, "waitspan.holder."),
        awaited=Suspect(name=attributes.get("waitspan.awaited", "")),
        state=attributes.get("waitspan.state", ""),
        reason=attributes.get("waitspan.reason", ""),
        function=attributes.get("waitspan.culprit.function", ""),
        object=attributes.get("waitspan.culprit.object", ""),
        deadlock=bool(attributes.get("waitspan.deadlock")),
        facts=frozenset(f"{key}={value}" for key, value in facts if "_ns" not in key),
        spans=spans,
    )


def _screen_claim(entry, start, duration, traces):
    """An entry says what its trace does, unless it differs. With no trace, its words must do."""
    cause, summary = entry.get("cause") or "unknown", entry.get("summary") or ""
    trace, place = traces.get(entry.get("trace_id")), entry.get("culprit") or {}
    culprit = _suspect(place, "")
    if trace and trace.cause == cause and culprit.pid in (0, trace.culprit.pid):
        return trace
    return Claim(
        cause,
        summary,
        entry.get("name") or "",
        start,
        duration,
        culprit=culprit or Suspect(name=summary),
        state=summary,
        reason=entry.get("reason") or "",
        function=place.get("function") or "",
        object=place.get("object") or "",
        deadlock=bool(re.search("deadlock", summary, re.IGNORECASE)),
    )


def _incident_claim(incident, traces, now):
    start = incident["start_ns"]
    duration = incident.get("worst_ns") or (incident["end_ns"] or now) - start
    return _screen_claim(incident, start, duration, traces)


def read_incident(incident, roots, now):
    """From one of the lines of `watch --json`, and traces among which its slowest may be."""
    return _incident_claim(incident, {root.trace_id: _trace_claim(root) for root in roots}, now)


def _row_claim(row, traces):
    """A row has only names. It is of one process if all the traces that say the same agree."""
    culprit = Suspect(name=row["process"] or "", thread=row["thread"] or "")
    alike = [
        each
        for each in traces
        if (each.cause, each.culprit.name) == (row["activity"], culprit.name)
    ]
    if len(pids := {each.culprit.pid for each in alike}) == 1:
        culprit = Suspect(pids.pop(), culprit.name, culprit.thread)
    return Claim(row["activity"], f"{row['activity']} {row['place']}", culprit=culprit)


def traces_on_screen(screen):
    entries = screen["worst"] + screen.get("incidents", [])
    return {entry["trace_id"] for entry in entries if entry.get("trace_id")}


def read_output(screen, text, roots, now):
    """From the --json object, the screen's text, the slow traces, and when tracing stopped."""
    traces = {root.trace_id: _trace_claim(root) for root in roots}
    incidents = [_incident_claim(each, traces, now) for each in screen.get("incidents", [])]
    worst = [
        _screen_claim(each, each["start_ns"], each["duration_ns"], traces)
        for each in screen["worst"]
    ]
    stuck = [_screen_claim(e, now - e["age_ns"], e["age_ns"], traces) for e in screen["stuck"]]
    longest = (screen.get("latency") or {}).get("max_ns") or 0
    rows = [row for row in screen["causes"] if row["slowest"] > 0.5]
    return Shown(
        text=text,
        elapsed=screen["elapsed_ns"],
        requests=screen["requests"],
        lost=screen["counters"].get("requests_lost", 0),
        slowest=max([longest, *(claim.duration for claim in stuck + incidents + worst)]),
        stuck=stuck,
        blocked=[(_suspect(each, ""), each["duration_ns"]) for each in screen["blocked"]],
        headlines=incidents + worst,
        incidents=incidents,
        leading_row=_row_claim(rows[0], traces.values()) if rows else None,
        traces=list(traces.values()),
    )
