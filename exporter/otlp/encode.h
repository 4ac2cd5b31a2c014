/* Spans as the bytes of one OTLP request, with the settings' resource attributes and limits. */
#pragma once

#include "exporter/otlp/settings.h"

/* Spans are named one by one, so that a large trace can be spread over several requests. */
struct span_ref {
	const struct trace *trace;
	uint32_t index;
};

/* A struct span_ref for each span of the traces. */
GArray *otlp_span_refs(struct trace *const *traces, size_t n_traces);

/* Protobuf, or with `json` one line of OTLP/JSON without its line break. */
GBytes *otlp_encode(const struct otlp_settings *settings, const struct span_ref *spans,
		    size_t n_spans, bool json);
