/*
 * When a thread is inspected: at the attach, and once it has waited a while after a hit that asks.
 * A lock may change hands while it waits, so that is repeated for as long as it finds a holder.
 */
#include "drain/decode.h"

#include "base/clock.h"

#define MAX_INSPECTIONS_DUE 4096
#define REPEAT_AFTER (100 * MILLISECOND)
/* Over all threads, so that a long queue for a lock costs no more than a short one. */
#define LEAST_BETWEEN_REPEATS (5 * MILLISECOND)
/* A repeat is dated after its reading, by when the stream shows whether the wait was over. */
#define TIME_TO_READ (10 * MILLISECOND)

static void submit(struct decoder *decoder, struct inspection_job *job, nanos_t time)
{
	if (!workers_submit(decoder->stacks, &job->job))
		return;
	reorder_push(&decoder->stream.order,
		     &(struct event){ .time = time, .tid = job->tid, .type = EVENT_INSPECTION },
		     job_ref(job), job_unref);
	job->due = time + REPEAT_AFTER;
	job->is_submitted = true;
	if (decoder->inspected.length < MAX_INSPECTIONS_DUE)
		g_queue_push_tail(&decoder->inspected, job_ref(job));
}

void decode_inspect_later(struct decoder *decoder, struct thread_entry *thread,
			  const struct spec_field *field, uint64_t argument, nanos_t now)
{
	g_clear_pointer(&thread->inspection, job_unref);
	if (decoder->inspections.length == MAX_INSPECTIONS_DUE)
		return;
	thread->inspection =
		inspection_job_new(field->profile, field->name, thread->pid, thread->tid, argument);
	thread->inspection->due = now + INSPECT_AFTER;
	g_queue_push_tail(&decoder->inspections, job_ref(thread->inspection));
}

static bool inspects_at_attach(const struct profile *profile)
{
	array_each(const struct spec_line, line, profile_inspections(profile))
		if (g_str_equal(line->function, INSPECTION_AT_ATTACH))
			return true;
	return false;
}

void decode_inspect_at_attach(struct decoder *decoder, struct thread_entry *thread, nanos_t now)
{
	const struct profile *profile = thread_table_profile(&decoder->threads, thread->pid);

	if (profile && !thread->was_inspected && inspects_at_attach(profile)) {
		struct inspection_job *job = inspection_job_new(profile, INSPECTION_AT_ATTACH,
								thread->pid, thread->tid, 0);

		submit(decoder, job, now);
		if (thread->inspection)
			job_unref(job);
		else
			thread->inspection = job;
	}
	thread->was_inspected = true;
}

static void repeat_inspections(struct decoder *decoder, nanos_t horizon)
{
	struct inspection_job *job;

	decoder->repeats_paid_until = MAX(decoder->repeats_paid_until, horizon - REPEAT_AFTER);
	while ((job = g_queue_peek_head(&decoder->inspected)) && job->due <= horizon &&
	       decoder->repeats_paid_until < horizon &&
	       (job->job.is_done || job->job.is_abandoned)) {
		struct thread_entry *thread = thread_table_find(&decoder->threads, job->tid);

		g_queue_pop_head(&decoder->inspected);
		if (thread && thread->inspection == job && job->job.is_done && job->found.holder &&
		    job->found.holder != HOLDER_GONE) {
			thread->inspection = inspection_job_again(job);
			job_unref(job);
			submit(decoder, thread->inspection, clock_now() + TIME_TO_READ);
			decoder->repeats_paid_until += LEAST_BETWEEN_REPEATS;
		}
		job_unref(job);
	}
}

void decode_due_inspections(struct decoder *decoder, nanos_t horizon)
{
	repeat_inspections(decoder, horizon);
	for (struct inspection_job *job; (job = g_queue_peek_head(&decoder->inspections));
	     job_unref(job)) {
		struct thread_entry *thread = thread_table_find(&decoder->threads, job->tid);
		bool is_wanted = thread && thread->inspection == job;

		if (is_wanted && job->due > horizon)
			break;
		if (is_wanted)
			submit(decoder, job, horizon);
		g_queue_pop_head(&decoder->inspections);
	}
}
