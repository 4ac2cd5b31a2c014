#include "sample_trace.h"

struct trace *sample_trace(nanos_t duration, unsigned spans)
{
	struct trace *trace = trace_new();
	uint32_t resource = trace_add_resource(trace, "server");

	trace->id[0] = 0xab;
	trace->id[15] = 0x01;
	attr_set_text(trace, trace_resource(trace, resource)->attrs, "service.name", "server");
	for (unsigned i = 0; i < spans; i++) {
		trace_add_span(trace, i ? 0 : NO_INDEX, resource, 0x100 + i,
			       i ? "step" : "request");
		trace_span(trace, i)->start = SECOND;
		trace_span(trace, i)->end = SECOND + duration;
	}
	return trace;
}
