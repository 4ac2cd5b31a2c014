#include "tests/unit/scene.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#include "cause/from_path.h"
#include "trace/tree.h"

static void on_request(struct request *outermost, void *context)
{
	struct scene *scene = context;
	struct span_options options = { .min_wait = DEFAULT_MIN_WAIT, .lanes = true };

	struct cause sketched, whole;

	path_sketch(scene->path, scene->model, outermost);
	cause_from_path(&sketched, scene->path);
	summary_add_path(scene->summary_of_sketches, &sketched, scene->path);
	array_each(struct interval, segment, &scene->path->segments)
		scene->n_runs += segment->run_length > 0;
	path_find(scene->path, scene->model, outermost);
	cause_from_path(&whole, scene->path);
	assert_int_equal(whole.duration, request_duration(outermost));
	assert_memory_equal(sketched.totals, whole.totals, sizeof(whole.totals));
	summary_add_path(scene->summary, &whole, scene->path);
	g_ptr_array_add(scene->traces, trace_from_path(scene->path, scene->model, &options));
}

static void on_tick(nanos_t now G_GNUC_UNUSED, bool last G_GNUC_UNUSED, void *context)
{
	summary_settle(((struct scene *)context)->summary_of_sketches);
}

struct scene *scene_new(enum request_mode mode, bool keyed)
{
	struct scene *scene = g_new0(struct scene, 1);

	scene->model = model_new(&(struct model_options){
		.on_request = on_request, .on_tick = on_tick, .context = scene });
	scene->path = path_new();
	scene->summary = summary_new();
	scene->summary_of_sketches = summary_new();
	scene->traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	scene->next_tick = SCENE_START;
	model_add(scene->model, &(struct event){ SCENE_START, .type = EVENT_START,
						 .start = { "host", "scene", mode, keyed } });
	return scene;
}

void scene_free(struct scene *scene)
{
	g_ptr_array_unref(scene->traces);
	path_free(scene->path);
	summary_free(scene->summary);
	summary_free(scene->summary_of_sketches);
	model_free(scene->model);
	g_free(scene);
}

static void tick(struct scene *scene, nanos_t time)
{
	model_add(scene->model, &(struct event){ time, .type = EVENT_TICK,
						 .tick = { time, scene->events_lost } });
	scene->peak_history = MAX(scene->peak_history, scene->model->history_bytes);
}

void scene_add(struct scene *scene, int64_t time, struct event event)
{
	event.time = at(time);
	for (; scene->next_tick <= event.time; scene->next_tick += TICK_PERIOD)
		tick(scene, scene->next_tick);
	model_add(scene->model, &event);
}

void scene_thread(struct scene *scene, uint32_t tid, const char *name)
{
	scene_add(scene, 0,
		  (struct event){ .tid = tid,
				  .type = EVENT_THREAD,
				  .thread = { tid / 100, 0, THREAD_TRACED, name } });
}

uint32_t scene_probe(struct scene *scene, const char *role, const char *name, const char *fields)
{
	static const char *const roles[] = { "root", "span", "mark", "end" };
	static const char *const kinds[] = { "attr",  "to", "from",   "send", "recv",
					     "trace", "id", "parent", "w3c",  "peer" };
	g_auto(GStrv) words = g_strsplit(fields, " ", -1);
	struct probe_field parsed[MAX_PROBE_FIELDS] = { 0 };
	struct probe_line line = { .awaits_end = strchr(role, '+'),
				   .holder_in_request = strchr(role, '!') };
	struct probe probe = { scene->n_probes++, name, .n_lines = 1, .lines = &line,
			       .fields = parsed };

	while (!g_str_has_prefix(role, roles[line.role]))
		line.role++;
	probe.timed = line.role <= ROLE_SPAN;
	for (char **word = words; *word; word++) {
		struct probe_field *field = &parsed[probe.n_fields++];

		while (!g_str_has_prefix(*word, kinds[field->kind]))
			field->kind++;
		field->name = strchr(*word, '.') ? strchr(*word, '.') + 1 : "";
	}
	scene_add(scene, 0, (struct event){ .type = EVENT_PROBE, .probe = probe });
	return probe.id;
}

uint64_t scene_frame(int depth)
{
	return 0x7f0000000000 - depth * 256L;
}

void scene_enter(struct scene *scene, int64_t time, uint32_t tid, uint32_t probe, int depth,
		 uint64_t value)
{
	const struct source *source = scene->model->sources->pdata[0];
	const struct known_probe *known = source->probes->pdata[probe];
	struct value values[MAX_PROBE_FIELDS];
	uint8_t n_values = 0;

	for (int i = 0; i < known->probe.n_fields; i++)
		if (!field_is_template(known->probe.fields[i].kind))
			values[n_values++] = (struct value){ i, VALUE_NUMBER, .number = value };
	scene_add(scene, time,
		  (struct event){ .tid = tid,
				  .type = EVENT_ENTER,
				  .call = { scene_frame(depth), probe, 1, 0, n_values, values } });
}

void scene_exit(struct scene *scene, int64_t time, uint32_t tid, uint32_t probe, int depth)
{
	scene_add(scene, time,
		  (struct event){
			  .tid = tid, .type = EVENT_EXIT, .call = { scene_frame(depth), probe } });
}

void scene_block(struct scene *scene, int64_t from, int64_t to, uint32_t tid, uint32_t waker)
{
	scene_add(scene, to,
		  (struct event){ .tid = tid,
				  .type = EVENT_WAIT,
				  .wait = { at(from), at(to), .waker = waker, .syscall = NO_SYSCALL,
					    .state = WAIT_BLOCKED,
					    .wake = waker ? WAKE_TASK : WAKE_TIMER } });
}

static void check_trace(const struct trace *trace)
{
	g_autofree nanos_t *held = g_new0(nanos_t, trace->spans->len);
	nanos_t now = trace_span(trace, 0)->start, totals = 0;

	assert_true(trace->spans->len <= MAX_SPANS);
	array_each(struct step, step, trace->steps) {
		assert_int_equal(step->start, now);
		assert_true(step->end > step->start);
		held[step->span] += step->end - step->start;
		now = step->end;
	}
	assert_int_equal(now, trace_span(trace, 0)->end);
	for (uint32_t i = 0; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);

		assert_true(i ? span->parent < i : span->parent == NO_INDEX);
		assert_true(span->start <= span->end);
		assert_int_equal(attr_int(span->attrs, "waitspan.critical.ns"), held[i]);
		assert_true(!held[i] || flag_of(span->attrs, "waitspan.critical.on_path"));
	}
	for (int activity = 0; activity < N_ACTIVITIES; activity++)
		totals += total_of(trace, activity) * MICROSECOND;
	assert_int_equal(totals, trace_duration(trace));
}

static void check_sketches(const struct scene *scene)
{
	g_autoptr(Overview) whole = overview_new();
	g_autoptr(Overview) sketched = overview_new();

	summary_report(scene->summary, whole);
	summary_report(scene->summary_of_sketches, sketched);
	assert_int_equal(sketched->causes->len, whole->causes->len);
	array_each(struct place_share, cause, whole->causes) {
		bool is_found = false;

		array_each(struct place_share, other, sketched->causes)
			is_found |= other->activity == cause->activity &&
				    !g_strcmp0(other->function, cause->function) &&
				    G_APPROX_VALUE(other->typical, cause->typical, 1e-9) &&
				    G_APPROX_VALUE(other->slowest, cause->slowest, 1e-9) &&
				    G_APPROX_VALUE(other->overall, cause->overall, 1e-9);
		assert_true(is_found);
	}
}

uint32_t scene_finish(struct scene *scene)
{
	tick(scene, scene->model->now);
	model_finish(scene->model);
	check_sketches(scene);
	for (uint32_t i = 0; i < scene->traces->len; i++)
		check_trace(scene_trace(scene, i));
	return scene->traces->len;
}

int64_t total_of(const struct trace *trace, enum activity activity)
{
	g_autofree char *key = g_strdup_printf("waitspan.critical.%s_ns", activity_name(activity));

	return attr_int(root_attrs(trace), key) / MICROSECOND;
}

bool flag_of(const GArray *attrs, const char *key)
{
	const struct attr *attr = attr_find(attrs, key);

	return attr && attr->flag;
}

static void outline_span(const struct trace *trace, uint32_t index, GString *text)
{
	const struct span *span = trace_span(trace, index);
	const char *before = "{";

	g_string_append_printf(text, "%s[%" PRId64 ",%" PRId64 "]", span->name,
			       (span->start - SCENE_START) / MICROSECOND,
			       (span->end - SCENE_START) / MICROSECOND);
	for (uint32_t i = index + 1; i < trace->spans->len; i++) {
		if (trace_span(trace, i)->parent != index)
			continue;
		g_string_append(text, before);
		outline_span(trace, i, text);
		before = " ";
	}
	if (*before == ' ')
		g_string_append_c(text, '}');
}

const char *outline_of(const struct trace *trace)
{
	g_autoptr(GString) text = g_string_new(NULL);

	outline_span(trace, 0, text);
	return trace_text((struct trace *)trace, text->str);
}
