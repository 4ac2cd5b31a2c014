/* When a thread is inspected: at the attach, and once it has waited a while after a hit that asks.
 */
#include "drain/decode.h"

#define MAX_INSPECTIONS_DUE 4096

static void submit(struct decoder *decoder, struct inspection_job *job, nanos_t time)
{
	if (workers_submit(decoder->stacks, &job->job))
		reorder_push(
			&decoder->stream.order,
			&(struct event){ .time = time, .tid = job->tid, .type = EVENT_INSPECTION },
			job_ref(job), job_unref);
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

void decode_inspect_at_attach(struct decoder *decoder, struct thread_entry *thread, nanos_t now)
{
	const char *service = thread_table_service(&decoder->threads, thread->pid);

	for (unsigned i = 0; service && !thread->was_inspected && i < decoder->with.profiles->len;
	     i++) {
		const struct profile *profile = decoder->with.profiles->pdata[i];
		bool is_wanted = false;

		array_each(const struct spec_line, line, profile_inspections(profile))
			is_wanted |= profile->service == service &&
				     g_str_equal(line->function, INSPECTION_AT_ATTACH);
		if (is_wanted) {
			struct inspection_job *job = inspection_job_new(
				profile, INSPECTION_AT_ATTACH, thread->pid, thread->tid, 0);

			submit(decoder, job, now);
			job_unref(job);
		}
	}
	thread->was_inspected = true;
}

void decode_due_inspections(struct decoder *decoder, nanos_t horizon)
{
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
