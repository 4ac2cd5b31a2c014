"""Reads OTLP/JSON into span trees."""

import json
from dataclasses import dataclass, field


@dataclass(eq=False)
class Span:
    trace_id: str
    id: str
    parent_id: str
    name: str
    kind: int
    start: int
    end: int
    attrs: dict
    resource: dict
    events: list
    links: list
    failed: bool = False
    parent: "Span | None" = field(default=None, repr=False)
    children: list = field(default_factory=list, repr=False)

    @property
    def duration(self):
        return self.end - self.start

    @property
    def share(self):
        return self.attrs["waitspan.critical.ns"]

    @property
    def on_path(self):
        return self.attrs["waitspan.critical.on_path"]

    def walk(self):
        """Not recursive: a chain of wakers can be deeper than Python's stack."""
        pending = [self]
        while pending:
            span = pending.pop()
            yield span
            pending += reversed(span.children)

    def named(self, name):
        return [span for span in self.walk() if span.name == name]

    def total(self, activity):
        """A root's time on the critical path in one activity."""
        return self.attrs.get(f"waitspan.critical.{activity}_ns", 0)


def _attributes(holder):
    def plain(value):
        kind, content = next(iter(value.items()), (None, None))
        return int(content) if kind == "intValue" else content

    return {item["key"]: plain(item.get("value", {})) for item in holder.get("attributes", [])}


def spans_of(document):
    """The spans of one OTLP/JSON document."""
    for group in document.get("resourceSpans", []):
        resource = _attributes(group.get("resource", {}))
        for scope in group.get("scopeSpans", []):
            for span in scope.get("spans", []):
                yield Span(
                    trace_id=span["traceId"],
                    id=span["spanId"],
                    parent_id=span.get("parentSpanId", ""),
                    name=span["name"],
                    kind=span.get("kind", 0),
                    start=int(span["startTimeUnixNano"]),
                    end=int(span["endTimeUnixNano"]),
                    attrs=_attributes(span),
                    resource=resource,
                    events=[(e["name"], _attributes(e)) for e in span.get("events", [])],
                    links=span.get("links", []),
                    failed=span.get("status", {}).get("code") == 2,
                )


def link_spans(spans):
    """Joins spans to their parents, and returns those without one, in start order."""
    by_id = {(span.trace_id, span.id): span for span in spans}
    roots = []
    for span in sorted(by_id.values(), key=lambda span: span.start):
        span.parent = by_id.get((span.trace_id, span.parent_id))
        (span.parent.children if span.parent else roots).append(span)
    return roots


def read_jsonl(path):
    """The root spans of a .jsonl file, in start order."""
    with open(path, encoding="utf-8") as lines:
        return link_spans([span for line in lines for span in spans_of(json.loads(line))])
