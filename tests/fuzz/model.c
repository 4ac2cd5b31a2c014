/* A recording's records, through the model and the analysis: their ids and times are untrusted. */
#include "analysis/spans.h"
#include "analysis/status.h"
#include "analysis/summary.h"
#include "decoder.h"

struct run {
	struct model *model;
	struct path *path;
	struct summary *summary;
};

static void on_request(struct request *top, void *context)
{
	struct run *run = context;
	nanos_t shares = 0;

	path_sketch(run->path, run->model, top);
	summary_add_path(run->summary, run->path);
	summary_settle(run->summary);
	path_find(run->path, run->model, top);

	g_autoptr(Trace) trace = trace_from_path(
		run->path, run->model, &(struct span_options){ DEFAULT_MIN_WAIT, true, true });

	array_each(struct span, span, trace->spans)
		shares += attr_int(span->attrs, "waitspan.critical.ns");
	g_assert(shares == trace_duration(trace));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Decoder) decoder = decoder_map();
	g_autoptr(Overview) overview = overview_new();
	struct cursor block = { data, data + size, false };
	struct run run = { NULL, path_new(), summary_new() };

	run.model = model_new(&(struct model_options){
		.history_bytes = 2048, .on_request = on_request, .context = &run });
	for (enum decoded result; (result = decode_record(decoder, &block)) <= DECODED_UNKNOWN;)
		if (result == DECODED_EVENT)
			model_add(run.model, &decoder->event);
	status_report(run.model, overview);
	model_finish(run.model);
	summary_report(run.summary, overview);
	summary_free(run.summary);
	path_free(run.path);
	model_free(run.model);
	return 0;
}
