/* waitspan trace: drains live processes into the pipeline until it is time to stop. */
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/messages.h"
#include "cli/results.h"
#include "cli/trace_options.h"

/* timeout(1) and sudo can deliver one interrupt twice. */
#define ECHO_MICROSECONDS 50000
#define TRIM_PERIOD (10 * SECOND)

static _Atomic int64_t interrupted_at;
static _Atomic int stop_signal;

static _Atomic bool wants_results;

static void on_question(int number G_GNUC_UNUSED)
{
	wants_results = true;
}

static void on_interrupt(int number G_GNUC_UNUSED)
{
	static const char message[] = "waitspan: interrupted again: what was queued is lost\n";
	int64_t now = g_get_monotonic_time();

	if (!interrupted_at)
		interrupted_at = now;
	if (now - interrupted_at < ECHO_MICROSECONDS)
		return;
	ssize_t written G_GNUC_UNUSED = write(STDERR_FILENO, message, sizeof(message) - 1);

	/* The kernel removes the probes. */
	_exit(ERROR_FAILED);
}

static void catch_interrupts(void)
{
	struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART }, hangup;

	signal(SIGUSR1, on_question);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Unless nohup has said otherwise. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

static void on_stop(int number)
{
	stop_signal = number;
}

/* With SIG_DFL, undoes that. Those that were ignored when we started stay so. */
static void catch_stops(sighandler_t handler)
{
	static const int numbers[] = { SIGTSTP, SIGTTIN, SIGTTOU };

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (signal(numbers[i], handler) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

/* While we are stopped no guard runs, and a writer of a probed file would wait for us. */
static void stop_without_probes(struct capture *capture)
{
	capture_suspend(capture, true);
	catch_stops(SIG_DFL);
	raise(stop_signal);
	stop_signal = 0;
	catch_stops(on_stop);
	capture_suspend(capture, false);
}

static void drain(struct capture *capture, struct run *run, struct live *live)
{
	nanos_t started = clock_now();
	nanos_t duration = run->options->duration ?: NEVER, next_trim = 0;

	while (capture_poll(capture, pipeline_add_event, run->pipeline)) {
		nanos_t elapsed = clock_now() - started;

		if (interrupted_at || elapsed >= duration || pipeline_has_enough(run->pipeline))
			break;
		if (stop_signal)
			stop_without_probes(capture);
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
	catch_stops(SIG_DFL);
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

	if (!trace_options_parse(&options, argc, argv, error))
		return false;

	g_autoptr(Outputs) outputs = outputs_open(&options.shared, NULL, error);
	g_autoptr(Capture) capture = outputs ? capture_open(&options.capture, error) : NULL;

	if (!capture || !outputs_begin(outputs, error))
		return false;

	g_autoptr(Run) run = run_new(&options.shared, outputs);

	run->capture = capture;
	catch_interrupts();
	catch_stops(on_stop);
	noticef("tracing %s", capture_description(capture));
	notices_defer();
	/* A command has the terminal for its own output. */
	struct live *live = live_start(run, !options.capture.command);

	drain(capture, run, live);

	/* First, since a paused terminal holds up what follows, and a stuck target the capture's
	 * close. */
	g_autoptr(Overview) overview = results_write(run, error);

	live_stop(live, overview);
	notices_resume();
	tell_command_status(capture, options.capture.command);
	return results_print(run, overview, error);
}
