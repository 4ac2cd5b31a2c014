/* waitspan watch: joins a light capture, the watcher's decisions, the looks, and the outputs. */
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "base/queue.h"
#include "cli/commands.h"
#include "cli/look.h"
#include "cli/lookers.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "exporter/metrics/server.h"
#include "exporter/views/watch_line.h"

#define RING_BYTES (2 << 20)
#define LONGEST_POLL (50 * MILLISECOND)
#define SHORTEST_POLL (10 * MILLISECOND)
#define TRIM_PERIOD (60 * SECOND)
/* A program that has just started is yet to load its libraries. */
#define RENEW_AFTER (2 * SECOND)
#define RENEW_PERIOD (60 * SECOND)
#define MAX_LINES_WAITING 1024
#define OUTPUT_PATIENCE (5 * SECOND)

struct watch {
	const struct watch_options *options;
	struct capture *capture;
	struct watcher *watcher;
	struct lookers *lookers;
	struct incident_files *files;
	struct metrics_server *metrics; /* or NULL */

	char *stem; /* of the incident that lasts, once it has files; or NULL */
	bool has_recording, has_page;
	uint64_t starts;
	nanos_t renew_at, renewed_at, trim_at, publish_at;
};

/* A thread prints, so that a pipe that nobody reads holds nothing up. It is never freed. */
static struct queue *lines;

static void drop_line(void *line, void *context G_GNUC_UNUSED)
{
	g_free(line);
}

static void print_line(void *line, void *context G_GNUC_UNUSED)
{
	g_autofree char *text = g_strconcat(line, "\n", NULL);
	ssize_t written = 0;

	for (char *rest = text; *rest && written >= 0; rest += MAX(written, 0))
		written = write(STDOUT_FILENO, rest, strlen(rest));
	g_free(line);
}

static void queue_line(void *line)
{
	queue_push(lines, line, 1, QUEUE_REFUSE);
}

static void tell(const struct watch_incident *incident, enum incident_step kind, void *context)
{
	struct watch *watch = context;
	const struct options *shared = &watch->options->trace.shared;
	struct watch_line line = { incident, kind == WATCH_ENDED,
				   g_get_real_time() * MICROSECOND - clock_now(),
				   .link_base = otlp_trace_link(shared->otlp) };
	char *(*render)(const struct watch_line *line) =
		shared->json ? watch_line_json : watch_line_text;

	if (kind == WATCH_STARTED) {
		queue_line(render(&line));
		return;
	}
	watch->stem = watch->stem ?: incident_files_stem(incident->start + line.wall_offset);
	if (kind == WATCH_TRACED) {
		watch->has_recording |= lookers_have_written(watch->lookers, INCIDENT_RECORDING);
		watch->has_page |= lookers_have_written(watch->lookers, INCIDENT_PAGE);
	}

	const char *dir = watch->options->dir;
	g_autofree char *recording = incident_files_path(dir, watch->stem, INCIDENT_RECORDING);
	g_autofree char *page = incident_files_path(dir, watch->stem, INCIDENT_PAGE);

	line.recording = watch->has_recording ? recording : NULL;
	line.page = watch->has_page ? page : NULL;

	g_autofree char *note = watch_line_json(&line);

	incident_files_keep(watch->files,
			    &(struct incident_entry){
				    watch->stem,
				    note,
				    incident->worst,
				    .looker = line.has_ended ? 0 : lookers_current(watch->lookers),
				    .then = line.has_ended ? queue_line : NULL,
				    .data = line.has_ended ? render(&line) : NULL,
			    });
	if (line.has_ended) {
		g_clear_pointer(&watch->stem, g_free);
		watch->has_recording = watch->has_page = false;
	}
}

static bool start_look(const GArray *pids, nanos_t since, void *watch)
{
	return lookers_start(((struct watch *)watch)->lookers, pids, since);
}

static void stop_look(void *watch)
{
	lookers_stop(((struct watch *)watch)->lookers);
}

static void publish(struct watch *watch)
{
	struct look_costs costs = lookers_costs(watch->lookers);

	metrics_server_publish(watch->metrics, watcher_counts(watch->watcher),
			       &(struct watch_costs){
				       .own_cpu = clock_cpu_used(RUSAGE_SELF),
				       .looks_cpu = costs.cpu,
				       .disk_bytes = incident_files_bytes(watch->files),
				       .look_events_lost = costs.events,
				       .spans_dropped = costs.spans,
				       .failed_looks = costs.failures,
				       .is_ready = lookers_are_ready(watch->lookers) ||
						   lookers_current(watch->lookers),
			       });
}

static void follow_restarts(struct watch *watch, nanos_t now)
{
	uint64_t starts = watcher_counts(watch->watcher)->starts;

	if (starts != watch->starts && watch->starts && watch->renew_at == NEVER)
		watch->renew_at = MAX(now + RENEW_AFTER, watch->renewed_at + RENEW_PERIOD);
	watch->starts = starts;
	if (now < watch->renew_at)
		return;
	lookers_renew(watch->lookers);
	watch->renewed_at = now;
	watch->renew_at = NEVER;
}

static void do_periodic_work(struct watch *watch, nanos_t now)
{
	follow_restarts(watch, now);
	if (watch->metrics && now >= watch->publish_at) {
		publish(watch);
		watch->publish_at = now + SECOND / 2;
	}
	if (now >= watch->trim_at) {
		pool_trim();
		malloc_trim(0);
		watch->trim_at = now + TRIM_PERIOD;
	}
}

static void review(struct watch *watch)
{
	size_t count;
	const struct thread_sample *samples = capture_sample(watch->capture, &count);

	watcher_review(watch->watcher, samples, count, clock_now(),
		       capture_horizon(watch->capture));
}

static bool run(struct watch *watch, GError **error)
{
	nanos_t duration = watch->options->trace.shared.duration, end = NEVER;
	bool is_ready = false;

	while (capture_take(watch->capture, watcher_add_event, watch->watcher) &&
	       !signals_interrupted() && clock_now() < end) {
		if (!lookers_poll(watch->lookers, error))
			return false;
		if (!is_ready && lookers_are_ready(watch->lookers)) {
			is_ready = true;
			end = duration ? clock_now() + duration : NEVER;
			if (watch->metrics)
				publish(watch);
			noticef("watching %s", capture_description(watch->capture));
		}
		review(watch);
		if (signals_want_stop()) {
			lookers_stop(watch->lookers);
			signals_stop_without_probes(watch->capture);
			watcher_resume(watch->watcher);
			continue;
		}
		do_periodic_work(watch, clock_now());
		capture_sleep(watch->capture);
	}
	if (!signals_interrupted() && clock_now() < end)
		notice("every target has exited\n  --name and --cgroup follow restarts");
	return true;
}

static bool watch_with(struct watch *watch, char **arguments, GError **error)
{
	watch->watcher = watcher_new(&(struct watcher_options){
		.threshold = watch->options->trace.shared.keep.slower_than,
		.budget = watch->options->budget,
		.start_look = start_look,
		.stop_look = stop_look,
		.tell = tell,
		.context = watch,
	});
	watch->lookers = lookers_new(arguments, watch->watcher, watch->files);
	signals_catch();
	notices_defer();

	bool has_run = run(watch, error);

	signals_release_stops();
	lookers_finish(watch->lookers);
	watcher_finish(watch->watcher);
	capture_finish(watch->capture, watcher_add_event, watch->watcher);
	lookers_free(watch->lookers);
	watcher_free(watch->watcher);
	notices_resume();
	return has_run;
}

static bool watch_targets(struct watch_options *options, char **arguments, GError **error)
{
	struct capture_options *light = &options->trace.capture;
	g_autoptr(MetricsServer) metrics =
		options->metrics ? metrics_server_start(options->metrics, error) : NULL;
	g_autoptr(IncidentFiles) files =
		*error ? NULL : incident_files_open(options->dir, options->max_disk, error);

	light->is_light = true;
	light->ring_bytes = RING_BYTES;
	light->max_overhead = options->max_overhead;
	light->poll_period =
		CLAMP(options->trace.shared.keep.slower_than / 4, SHORTEST_POLL, LONGEST_POLL);

	g_autoptr(Capture) capture = files ? capture_open(light, error) : NULL;
	struct watch watch = { options,           capture,
			       .files = files,    .metrics = metrics,
			       .renew_at = NEVER, .renewed_at = -RENEW_PERIOD };

	return capture && watch_with(&watch, arguments, error);
}

bool watch_command(int argc, char **argv, GError **error)
{
	g_auto(GStrv) arguments = g_strdupv(argv + 1);
	g_auto(WatchOptions) options = { 0 };

	if (!watch_options_parse(&options, argc, argv, error))
		return false;
	if (options.look) {
		look_serve(&options);
		return true;
	}
	lines = queue_new(&(struct queue_options){ .limit = MAX_LINES_WAITING,
						   .drop = drop_line,
						   .consume = print_line,
						   .thread_name = "waitspan-lines" });

	bool has_run = watch_targets(&options, arguments, error);

	queue_finish(lines, clock_now() + OUTPUT_PATIENCE);
	return has_run;
}
