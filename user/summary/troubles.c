#include "summary/troubles.h"

#include "base/compare.h"
#include "base/each.h"
#include "base/text.h"
#include "model/endpoints.h"

#define UNREAD_FOR_LONG SECOND
#define LOSS_CHECK_PERIOD (1200 * MILLISECOND)

static void add(struct overview *overview, const struct process *process, struct trouble trouble,
		const char *predicate)
{
	g_autofree char *summary =
		g_strdup_printf("%s (%u) %s", process_label(process), process->pid, predicate);

	trouble.pid = process->pid;
	trouble.process = overview_text(overview, process_label(process));
	trouble.start += process->source->wall_offset;
	trouble.summary = overview_text(overview, summary);
	g_array_append_val(overview->troubles, trouble);
}

static void add_outage(const struct model *model, const struct outage *outage,
		       struct overview *overview)
{
	struct trouble trouble = { outage->kind == OUTAGE_EXITED ? TROUBLE_EXITED : TROUBLE_STOPPED,
				   .start = outage->start,
				   .duration = (outage->lasts ? model->now : outage->end) -
					       outage->start,
				   .lasts = outage->lasts };
	g_autofree char *stop = g_strdup_printf(
		"%s%s%s%s stopped for %s%s", outage->thread ? "thread " : "", outage->thread ?: "",
		outage->thread ? " " : "", outage->lasts ? "has been" : "was",
		outage->began_earlier ? "at least " : "", duration_text(trouble.duration));

	add(overview, outage->process, trouble, outage->kind == OUTAGE_EXITED ? "exited" : stop);
}

static void add_loss(const struct model *model, const struct outage *outage,
		     struct overview *overview)
{
	struct trouble trouble = { TROUBLE_LOSSY, .start = outage->start,
				   .duration = outage->end - outage->start,
				   .lasts = model->now - outage->end < LOSS_CHECK_PERIOD };
	g_autofree char *predicate = g_strdup_printf(
		"lost packets to %s%s, and had to send them again, for %s", outage->peer,
		outage->has_other_peers ? " and others" : "", duration_text(trouble.duration));

	add(overview, outage->process, trouble, predicate);
}

struct unread_sockets {
	const struct process *process;
	unsigned count;
	nanos_t since;
};

static void add_unread(const struct model *model, struct overview *overview)
{
	g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for (uint32_t i = 0; model->endpoints.size && i <= model->endpoints.mask; i++) {
		const struct endpoint *endpoint = model->endpoints.slots[i].value;

		if (!endpoint_has_unread(endpoint) || !endpoint->is_server ||
		    endpoint->listed_at - endpoint->unread_since < UNREAD_FOR_LONG)
			continue;

		struct unread_sockets *sockets = g_hash_table_lookup(by_process, endpoint->process);

		if (!sockets) {
			sockets = g_new(struct unread_sockets, 1);
			*sockets = (struct unread_sockets){ endpoint->process, 0, NEVER };
			g_hash_table_insert(by_process, endpoint->process, sockets);
		}
		sockets->count++;
		sockets->since = MIN(sockets->since, endpoint->unread_since);
	}
	/* A stopped process reads nothing, and its stop is already reported. */
	array_each(const struct outage, outage, &model->outages)
		if (outage->lasts)
			g_hash_table_remove(by_process, outage->process);
	hash_each(const struct unread_sockets, sockets, by_process) {
		struct trouble trouble = { TROUBLE_UNREAD, .start = sockets->since,
					   .duration = model->now - sockets->since, .lasts = true };
		g_autofree char *predicate = g_strdup_printf(
			"has left %u connection%s unread for up to %s", sockets->count,
			sockets->count == 1 ? "" : "s", duration_text(trouble.duration));

		add(overview, sockets->process, trouble, predicate);
	}
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct trouble *x = a, *y = b;

	return ORDER(y->lasts, x->lasts) ?: ORDER(y->start, x->start) ?: ORDER(x->pid, y->pid);
}

void troubles_report(const struct model *model, struct overview *overview)
{
	array_each(const struct outage, outage, &model->outages)
		(outage->kind == OUTAGE_LOSSY ? add_loss : add_outage)(model, outage, overview);
	add_unread(model, overview);
	g_array_sort(overview->troubles, most_urgent_first);
}
