#include "cli/look.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/incident_files.h"
#include "cli/look_channel.h"
#include "cli/messages.h"
#include "cli/results.h"
#include "exporter/views/summary_json.h"

#define RING_BYTES (8 << 20)
#define REPORT_PERIOD (200 * MILLISECOND)
/* The watcher ends a look sooner, unless it has been stopped. */
#define OWN_LIMIT (LONGEST_LOOK + SECOND)
/* A stop that was under way at the attach is listed within this time. */
#define FIRST_SCAN (50 * MILLISECOND)

/* Each look would say what the first has. */
static bool is_quiet;

static void notice_unless_quiet(const char *message)
{
	if (!is_quiet)
		notice(message);
}

static const struct source *source_of(const struct run *run)
{
	return run->pipeline->model->sources->pdata[0];
}

/* The part of it that came before the attach, at least. */
static nanos_t head_start_of(const struct incident *incident, const struct source *source)
{
	bool predates = incident->worst ? incident->worst->cause.predates_attach
					: incident->start - source->wall_offset <
						  source->started + FIRST_SCAN;

	return predates ? source->head_start : 0;
}

static nanos_t length_of(const struct incident *incident, const struct source *source)
{
	return (incident->worst ? incident->worst_time : incident->end - incident->start) +
	       head_start_of(incident, source);
}

/* The longest leads, but a cause is worth more than the lack of one. */
static nanos_t weight_of(const struct incident *incident, const struct source *source)
{
	bool says_little = incident->activity == ACTIVITY_UNKNOWN && !*incident->worst->cause.state;

	return length_of(incident, source) / (says_little ? 2 : 1);
}

static void report(const struct run *run, const struct overview *overview)
{
	const struct source *source = source_of(run);
	const struct incident *leader = NULL;
	struct look_finding finding = { .start = NEVER };

	array_each(const struct incident, incident, overview->incidents) {
		if (length_of(incident, source) < run->options->keep.slower_than)
			continue;
		if (!leader || weight_of(incident, source) > weight_of(leader, source))
			leader = incident;
		finding.start = MIN(finding.start, incident->start - source->wall_offset -
							   head_start_of(incident, source));
		finding.end = MAX(finding.end, incident->end - source->wall_offset);
		finding.worst = MAX(finding.worst, length_of(incident, source));
		finding.lasts |= incident->lasts;
		finding.requests += incident->requests;
		finding.stuck += incident->lasts ? incident->stuck : 0;
	}
	if (!leader)
		return;
	finding.activity = leader->activity;
	finding.pid = leader->pid;
	if (leader->worst) {
		finding.reason = leader->worst->cause.beneath.reason;
		finding.tid = leader->lasts ? leader->worst->cause.culprit.tid : 0;
	}
	look_channel_send(
		STDIN_FILENO,
		json_pack("{so}", "finding", look_finding_pack(&finding, incident_object(leader))));
}

static bool is_recording_full(const struct watch_options *options, const char *path)
{
	struct stat status;

	return !stat(path, &status) &&
	       (uint64_t)status.st_size >= incident_files_room_for_look(options->max_disk) / 2;
}

static void follow(const struct watch_options *options, struct capture *capture, struct run *run,
		   const char *recording)
{
	nanos_t end = clock_now() + OWN_LIMIT, next_report = 0;
	bool is_closed = false;

	while (capture_poll(capture, pipeline_add_event, run->pipeline) && clock_now() < end) {
		json_auto_t *order = look_channel_receive(STDIN_FILENO, false, &is_closed);

		if (order || is_closed)
			break;
		if (clock_now() < next_report)
			continue;
		next_report = clock_now() + REPORT_PERIOD;

		g_autoptr(Overview) overview = run_overview(run, OVERVIEW_SO_FAR);

		report(run, overview);
		if (is_recording_full(options, recording))
			break;
	}
	capture_finish(capture, pipeline_add_event, run->pipeline);
}

/* An incident's cause is worth having even where its files can't be written. */
static struct outputs *open_outputs(struct watch_options *options, const char *recording,
				    const char *page, bool is_first, GError **error)
{
	struct options *shared = &options->trace.shared;

	shared->outputs = g_new0(char *, 3);
	shared->outputs[0] = g_strconcat("wspan:", recording, NULL);
	shared->outputs[1] = g_strconcat("html:", page, NULL);

	g_autoptr(Outputs) outputs = outputs_open(shared, NULL, error);

	if (outputs && outputs_begin(outputs, error))
		return g_steal_pointer(&outputs);
	if (is_first)
		return NULL;
	notice((*error)->message);
	g_clear_error(error);
	g_clear_pointer(&shared->outputs, g_strfreev);
	g_clear_pointer(&outputs, outputs_free);
	outputs = outputs_open(shared, NULL, error);
	return outputs && outputs_begin(outputs, error) ? g_steal_pointer(&outputs) : NULL;
}

/* NULL if the watcher has no more need of us. An order to stop may be left from the last look. */
static GArray *await_order(nanos_t *since)
{
	json_auto_t *order = NULL;

	for (bool is_closed = false; !json_object_get(order, "pids");) {
		json_decref(order);
		order = look_channel_receive(STDIN_FILENO, true, &is_closed);
		if (is_closed)
			return NULL;
	}

	GArray *pids = g_array_new(false, false, sizeof(pid_t));
	size_t i;
	json_t *pid;

	json_array_foreach(json_object_get(order, "pids"), i, pid)
		g_array_append_vals(pids, &(pid_t){ json_integer_value(pid) }, 1);
	*since = json_integer_value(json_object_get(order, "since"));
	return pids;
}

/* False with no error if it was not wanted. `cpu` is what all before it have used. */
static bool take_look(struct watch_options *options, struct capture *capture, bool is_first,
		      nanos_t cpu, GError **error)
{
	g_autofree char *recording =
		incident_files_look_path(options->dir, getpid(), INCIDENT_RECORDING);
	g_autofree char *page = incident_files_look_path(options->dir, getpid(), INCIDENT_PAGE);
	g_autoptr(Outputs) outputs = open_outputs(options, recording, page, is_first, error);
	nanos_t since;

	if (!outputs)
		return false;

	g_autoptr(Run) run = run_new(&options->trace.shared, outputs);

	look_channel_send(STDIN_FILENO,
			  json_pack("{si sI sb}", "armed", getpid(), "cpu", (json_int_t)cpu,
				    "records", options->trace.shared.outputs != NULL));

	g_autoptr(GArray) pids = await_order(&since);

	if (!pids) {
		unlink(recording);
		return false;
	}
	if (!capture_fire(capture, pids, since, run->options->keep.slower_than, error))
		return false;
	look_channel_send(STDIN_FILENO, json_pack("{sI}", "began", (json_int_t)clock_now()));
	follow(options, capture, run, recording);

	g_autoptr(GError) failure = NULL;
	g_autoptr(Overview) overview = results_write(run, &failure);

	if (failure)
		notice(failure->message);
	report(run, overview);
	return look_channel_send(STDIN_FILENO,
				 json_pack("{so sb}", "done", counters_object(&overview->counters),
					   "page", !access(page, F_OK)));
}

static void send_error(const GError *error)
{
	g_autofree char *text = g_utf8_make_valid(error->message, -1);

	look_channel_send(STDIN_FILENO, json_pack("{ss si}", "error", text, "code", error->code));
}

/* Returns whether the capture can serve again. No thread of ours is running. */
static bool fork_look(struct watch_options *options, struct capture *capture, bool is_first)
{
	nanos_t cpu = clock_cpu_used(RUSAGE_SELF) + clock_cpu_used(RUSAGE_CHILDREN);
	g_autoptr(GError) error = NULL;
	pid_t child = fork();
	int status;

	if (child)
		return child > 0 && waitpid(child, &status, 0) == child && !status;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	is_quiet = !is_first;

	bool is_done = take_look(options, capture, is_first, cpu, &error);

	if (error)
		send_error(error);
	capture_close(capture);
	_exit(!is_done || !capture_left_nothing());
}

void look_serve(struct watch_options *options)
{
	/* A terminal or systemd sends these to all of us, and the watcher then ends the look. */
	static const int left_to_watcher[] = { SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGTTIN, SIGTTOU };
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(left_to_watcher); i++)
		signal(left_to_watcher[i], SIG_IGN);
	prctl(PR_SET_NAME, "waitspan-look");
	options->trace.capture.ring_bytes = RING_BYTES;
	options->trace.capture.notice = notice_unless_quiet;
	is_quiet = !g_str_equal(options->look, "first");

	g_autoptr(Capture) capture = capture_arm(&options->trace.capture, &error);

	if (!capture) {
		send_error(error);
		return;
	}
	malloc_trim(0);
	for (bool is_first = !is_quiet;
	     fork_look(options, capture, is_first) && capture_rearm(capture);)
		is_first = false;
}
