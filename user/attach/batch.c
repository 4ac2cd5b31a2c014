#include "attach/batch.h"

#include <errno.h>

#include "attach/links.h"
#include "proc/process.h"

struct gates {
	struct hooks *hooks;
	struct link_closer *closer;
	uint16_t next;
	bool in_use[K_MAX_GATES];
	uint8_t generations[K_MAX_GATES];
};

struct gates *gates_new(struct hooks *hooks)
{
	struct gates *gates = g_new0(struct gates, 1);

	gates->hooks = hooks;
	gates->closer = link_closer_new();
	return gates;
}

void gates_await_removals(struct gates *gates)
{
	link_closer_free(gates->closer);
	gates->closer = link_closer_new();
}

void gates_free(struct gates *gates)
{
	link_closer_free(gates->closer);
	g_free(gates);
}

/* In turn, so that a gate rests while the link that last used it is closing. */
struct batch *batch_new(struct gates *gates, pid_t pid, GPtrArray *hooks, bool is_shut)
{
	for (unsigned i = 0; i < K_MAX_GATES; i++) {
		uint16_t gate = gates->next++ % K_MAX_GATES;

		if (gates->in_use[gate])
			continue;

		struct batch batch = { pid,  pid,  g_ptr_array_copy(hooks, NULL, NULL),
				       NULL, gate, is_shut };

		gates->in_use[gate] = true;
		return g_memdup2(&batch, sizeof(batch));
	}
	return NULL;
}

void batch_set_shut(struct gates *gates, struct batch *batch, bool is_shut)
{
	batch->is_shut = is_shut;
	gates->hooks->kernel->gates[batch->gate] =
		batch->link && !is_shut ? gates->generations[batch->gate] : 0;
}

static void switch_link(struct gates *gates, struct batch *batch, GArray *link)
{
	GArray *former = batch->link;

	batch->link = link;
	batch_set_shut(gates, batch, batch->is_shut);
	if (former)
		link_close(gates->closer, former);
}

void batch_free(struct gates *gates, struct batch *batch)
{
	switch_link(gates, batch, NULL);
	gates->in_use[batch->gate] = false;
	g_ptr_array_unref(batch->hooks);
	g_free(batch);
}

static bool is_removed(struct hook *hook)
{
	return g_atomic_int_get(&hook->is_removed);
}

bool batch_has_removed_hook(const struct batch *batch)
{
	for (unsigned i = 0; i < batch->hooks->len; i++)
		if (is_removed(batch->hooks->pdata[i]))
			return true;
	return false;
}

static GArray *open_link(const struct gates *gates, const struct batch *batch, int *cause)
{
	g_autoptr(GArray) offsets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) semaphores = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) cookies = g_array_new(false, false, sizeof(uint64_t));
	const struct kernel *kernel = gates->hooks->kernel;
	const struct hook *first = batch->hooks->pdata[0];

	for (unsigned i = 0; i < batch->hooks->len; i++) {
		const struct hook *hook = batch->hooks->pdata[i];

		for (uint32_t site = hook->first_site; site < hook->first_site + hook->n_sites;
		     site++) {
			uint64_t cookie =
				K_COOKIE(site, batch->gate, gates->generations[batch->gate]);

			g_array_append_val(offsets, gates->hooks->places[site].offset);
			g_array_append_val(semaphores, gates->hooks->places[site].semaphore);
			g_array_append_val(cookies, cookie);
		}
	}

	struct link_request request = {
		binary_attach_path(first->binary),
		kernel->options.features.uprobe_multi ? batch->pid : batch->thread,
		cookies->len,
		(void *)offsets->data,
		(void *)semaphores->data,
		(void *)cookies->data,
	};
	GArray *link = cookies->len ? link_open(kernel, &request) : NULL;

	*cause = link || !cookies->len ? 0 : errno;
	return link;
}

int batch_relink(struct gates *gates, struct batch *batch, bool is_paused)
{
	uint8_t *generation = &gates->generations[batch->gate];
	int cause = 0;

	*generation = *generation % UINT8_MAX + 1;
	for (unsigned i = batch->hooks->len; i--;)
		if (is_removed(batch->hooks->pdata[i]))
			g_ptr_array_remove_index(batch->hooks, i);
	if (batch->pid != EVERY_PROCESS)
		batch->thread = process_live_thread(batch->pid);
	switch_link(gates, batch,
		    is_paused || !batch->hooks->len ? NULL : open_link(gates, batch, &cause));
	return cause;
}
