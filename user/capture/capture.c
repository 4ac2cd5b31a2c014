#include "capture/parts.h"

#define MIN_POLL_PERIOD (10 * MILLISECOND)
#define MAX_POLL_PERIOD (50 * MILLISECOND)
/* Each poll starts with cold caches, and so should find about this much; more would overflow them.
 */
#define BYTES_PER_POLL (256 << 10)
#define SCAN_PERIOD SECOND
/* How much later than its time a record may enter the ring, and still be put in order. */
#define LATENESS (5 * MILLISECOND)
#define RECORDS_PER_POLL 16384

const char *capture_description(const struct capture *capture)
{
	return capture->description;
}

int capture_command_status(struct capture *capture)
{
	return command_status(&capture->command);
}

const struct thread_sample *capture_sample(struct capture *capture, size_t *count)
{
	*count = kernel_sample_threads(capture->kernel);
	return capture->kernel->samples;
}

static void take_updates(struct capture *capture)
{
	for (struct probe_update *update; (update = probe_manager_take_update(capture->manager));
	     probe_update_free(update))
		if (update->pid)
			thread_table_label(&capture->decoder.threads, update, clock_now());
		else
			stream_hold(&capture->decoder.stream,
				    &(struct event){ .time = update->time,
						     .type = EVENT_PROBE_STATE,
						     .probe_state = update->state });
}

static void prepare(struct capture *capture, event_fn *deliver, void *context)
{
	capture->decoder.stream.deliver = deliver;
	capture->decoder.stream.context = context;
	if (capture->has_started)
		return;
	capture->has_started = true;
	stream_start(&capture->decoder.stream, &capture->start, capture->start_time);
	take_updates(capture);
}

/* Returns the time up to which every record has been read. */
static nanos_t drain(struct capture *capture)
{
	nanos_t now = clock_now();

	decode_new_probes(&capture->decoder);
	capture->is_behind =
		!ring_read(capture->ring, RECORDS_PER_POLL, decoder_take, &capture->decoder);
	take_updates(capture);
	return (capture->is_behind ? MIN(now, capture->decoder.last_time) : now) - LATENESS;
}

/*
 * Neither count is enough to end on: ours misses what was dropped, and a scan can miss a child
 * whose parent exits as it passes.
 */
static void scan_tasks(struct capture *capture, nanos_t now)
{
	capture->empty_scans = kernel_scan_tasks(capture->kernel) ? 0 : capture->empty_scans + 1;
	capture->has_targets = capture->awaits_newcomers ||
			       capture->empty_scans < (capture->decoder.threads.n_traced ? 2 : 1);
	capture->next_scan = now + SCAN_PERIOD;
	/* What it was started for may soon be over, and only a scan shows some kinds of stall. */
	if (capture->start.head_start)
		capture->next_scan =
			MIN(capture->next_scan, now + MAX(now - capture->start_time, TICK_PERIOD));
	decoder_sweep(&capture->decoder, now);
}

static void pace(struct capture *capture, uint64_t bytes_read)
{
	nanos_t period = capture->poll_period;

	period += bytes_read > BYTES_PER_POLL ? -period / 2 : MIN_POLL_PERIOD / 2;
	/* A burst after a lull must fit in the ring. */
	if (capture->kernel->options.ring_bytes < DEFAULT_RING_BYTES)
		period = 0;
	capture->poll_period =
		capture->options.poll_period ?: CLAMP(period, MIN_POLL_PERIOD, MAX_POLL_PERIOD);
}

/* Only every other sleep can be cut short, or a storm of forks would leave us none. */
static void sleep_since(struct capture *capture, nanos_t start)
{
	nanos_t elapsed = clock_now() - start;

	if (capture->was_woken_early) {
		g_usleep(MAX(0, MIN_POLL_PERIOD - elapsed) / MICROSECOND);
		capture->was_woken_early = false;
	} else if (elapsed < capture->poll_period) {
		capture->was_woken_early =
			ring_await(capture->ring, capture->poll_period - elapsed);
	}
}

bool capture_take(struct capture *capture, event_fn *deliver, void *context)
{
	nanos_t read_until = capture->decoder.last_time;

	prepare(capture, deliver, context);
	if (capture->command.is_held) {
		capture->decoder.command = capture->command.pid;
		capture->decoder.command_released = clock_now();
		command_release(&capture->command);
	}

	*capture->kernel->may_wake_reader = true;

	unsigned n_traced = capture->decoder.threads.n_traced;
	uint64_t position = ring_bytes_read(capture->ring);
	nanos_t horizon = drain(capture), now = clock_now();

	capture->hooks->decoded_until = horizon;
	decoder_advance(&capture->decoder, horizon);
	if (now >= capture->next_scan || (n_traced && !capture->decoder.threads.n_traced))
		scan_tasks(capture, now);

	pace(capture, ring_bytes_read(capture->ring) - position);
	capture->polled_at = now;
	capture->is_stalled = capture->decoder.last_time == read_until;
	return capture->has_targets;
}

void capture_sleep(struct capture *capture)
{
	/* When behind, it has either more to read, or a preempted program to wait for. */
	if (!capture->is_behind)
		sleep_since(capture, capture->polled_at);
	else if (capture->is_stalled)
		g_usleep(MILLISECOND / MICROSECOND);
}

bool capture_poll(struct capture *capture, event_fn *deliver, void *context)
{
	if (!capture_take(capture, deliver, context))
		return false;
	capture_sleep(capture);
	return true;
}

nanos_t capture_horizon(const struct capture *capture)
{
	const struct event_stream *stream = &capture->decoder.stream;
	const struct held_event *held = reorder_first(&stream->order);

	return MIN(capture->hooks->decoded_until, held ? held->event.time : NEVER);
}

/* The targets may go on filling the ring, faster than we empty it. */
static void drain_until(struct capture *capture, nanos_t end)
{
	nanos_t progress_at = clock_now();

	do {
		nanos_t read_until = capture->decoder.last_time, horizon = drain(capture);

		decoder_advance(&capture->decoder, MIN(horizon, end - 1));
		if (capture->decoder.last_time != read_until)
			progress_at = clock_now();
	} while (capture->is_behind && capture->decoder.last_time < end + LATENESS &&
		 clock_now() - progress_at < SECOND);
}

void capture_finish(struct capture *capture, event_fn *deliver, void *context)
{
	prepare(capture, deliver, context);
	drain_until(capture, clock_now()); /* makes room for the open waits */
	kernel_scan_tasks(capture->kernel);

	nanos_t end = clock_now();

	probe_manager_stop(capture->manager);
	drain_until(capture, end);
	decoder_end(&capture->decoder, end);
}

bool capture_cannot_reach(const struct capture *capture, const char *function)
{
	return hooks_is_moved(capture->hooks, function);
}

void capture_suspend(struct capture *capture, bool is_suspended)
{
	probe_manager_suspend(capture->manager, is_suspended);
}
