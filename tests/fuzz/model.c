/* A recording's records, through the model and the analysis: their ids and times are untrusted. */
#include "cause/from_path.h"
#include "decoder.h"
#include "mutator.h"
#include "summary/status.h"
#include "summary/summary.h"
#include "trace/spans.h"

struct stages {
	struct model *model;
	struct path *path;
	struct summary *summary;
};

static void on_request(struct request *outermost, void *context)
{
	struct stages *stages = context;
	struct cause cause;
	nanos_t shares = 0;

	path_sketch(stages->path, stages->model, outermost);
	cause_from_path(&cause, stages->path);
	summary_add_path(stages->summary, &cause, stages->path);
	summary_settle(stages->summary);
	path_find(stages->path, stages->model, outermost);

	g_autoptr(Trace) trace =
		trace_from_path(stages->path, stages->model,
				&(struct span_options){ DEFAULT_MIN_WAIT, true, true, true });

	array_each(struct span, span, trace->spans)
		shares += attr_int(span->attrs, "waitspan.critical.ns");
	g_assert(shares == trace_duration(trace));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Decoder) decoder = decoder_map();
	g_autoptr(Overview) overview = overview_new();
	struct record_cursor block = { data, data + size, false };
	struct stages stages = { NULL, path_new(), summary_new() };

	stages.model = model_new(&(struct model_options){
		.history_bytes = 2048, .on_request = on_request, .context = &stages });
	for (enum record_decoded result;
	     (result = record_decode(decoder, &block)) <= DECODED_UNKNOWN;)
		if (result == DECODED_EVENT)
			model_add(stages.model, &decoder->event);
	status_report(stages.model, overview);
	model_finish(stages.model);
	summary_report(stages.summary, overview);
	summary_free(stages.summary);
	path_free(stages.path);
	model_free(stages.model);
	return 0;
}
