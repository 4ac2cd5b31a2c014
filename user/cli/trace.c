/* waitspan trace: drains live processes into the pipeline until it is time to stop. */
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/pool.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/messages.h"
#include "cli/results.h"
#include "cli/signals.h"
#include "cli/trace_options.h"

#define TRIM_PERIOD (10 * SECOND)

static _Atomic bool wants_results;

static void on_question(int number G_GNUC_UNUSED)
{
	wants_results = true;
}

static void drain(struct capture *capture, struct run *run, struct live *live)
{
	nanos_t started = clock_now();
	nanos_t duration = run->options->duration ?: NEVER, next_trim = 0;

	while (capture_poll(capture, pipeline_add_event, run->pipeline)) {
		nanos_t elapsed = clock_now() - started;

		if (signals_interrupted() || elapsed >= duration ||
		    pipeline_has_enough(run->pipeline))
			break;
		if (signals_want_stop())
			signals_stop_without_probes(capture);
		if (atomic_exchange(&wants_results, false))
			results_so_far(run);
		live_refresh(live);
		/* Or we would keep all that the start, a backlog or a long request ever took. */
		if (elapsed >= next_trim) {
			pool_trim();
			malloc_trim(0);
			next_trim = elapsed + TRIM_PERIOD;
		}
	}
	capture_finish(capture, pipeline_add_event, run->pipeline);
	signals_release_stops();
}

static void tell_command_status(struct capture *capture, char **command)
{
	int status = capture_command_status(capture);

	if (!command || !status)
		return;
	if (status < 0)
		noticef("%s goes on, untraced", command[0]);
	else if (WIFSIGNALED(status))
		noticef("%s was ended by a signal: %s", command[0], strsignal(WTERMSIG(status)));
	else
		noticef("%s exited with status %d", command[0], WEXITSTATUS(status));
}

bool trace_command(int argc, char **argv, GError **error)
{
	g_auto(TraceOptions) options = { 0 };

	if (!trace_options_parse(&options, NULL, argc, argv, error))
		return false;

	g_autoptr(Outputs) outputs = outputs_open(&options.shared, NULL, error);
	g_autoptr(Capture) capture = outputs ? capture_open(&options.capture, error) : NULL;

	if (!capture || !outputs_begin(outputs, error))
		return false;

	g_autoptr(Run) run = run_new(&options.shared, outputs);

	run->capture = capture;
	signal(SIGUSR1, on_question);
	signals_catch();
	noticef("tracing %s", capture_description(capture));
	notices_defer();

	struct live *live = live_start(run, options.capture.command != NULL);

	drain(capture, run, live);

	/* Files first: a paused terminal or a stuck target can hold up all that follows. */
	g_autoptr(Overview) overview = results_write(run, error);

	live_stop(live, overview);
	notices_resume();
	tell_command_status(capture, options.capture.command);
	return results_print(run, overview, error);
}
