#include "cli/signals.h"

#include <signal.h>
#include <unistd.h>

/* timeout(1) and sudo can deliver one interrupt twice. */
#define ECHO_MICROSECONDS 50000

static _Atomic int64_t interrupted_at;
static _Atomic int stop_signal;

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

void signals_stop_without_probes(struct capture *capture)
{
	capture_suspend(capture, true);
	catch_stops(SIG_DFL);
	raise(stop_signal);
	stop_signal = 0;
	catch_stops(on_stop);
	capture_suspend(capture, false);
}

void signals_catch(void)
{
	catch_interrupts();
	catch_stops(on_stop);
}

void signals_release_stops(void)
{
	catch_stops(SIG_DFL);
}

bool signals_interrupted(void)
{
	return interrupted_at;
}

bool signals_want_stop(void)
{
	return stop_signal;
}
