#include "attach/batch.h"

#include <errno.h>

#include "base/each.h"
#include "proc/process.h"

/* In turn, so that a gate rests while the link that last used it is closing. */
struct batch *batch_new(struct gates *gates, pid_t pid, GPtrArray *hooks)
{
	for (unsigned i = 0; i < K_MAX_GATES; i++) {
		uint16_t gate = gates->next++ % K_MAX_GATES;

		if (gates->in_use[gate])
			continue;

		struct batch batch = { .pid = pid, .hooks = g_ptr_array_ref(hooks), .gate = gate };

		gates->in_use[gate] = true;
		return g_memdup2(&batch, sizeof(batch));
	}
	return NULL;
}

void batch_free(struct gates *gates, struct batch *batch)
{
	g_assert(!batch->link);
	gates->in_use[batch->gate] = false;
	g_ptr_array_unref(batch->hooks);
	g_free(batch);
}

uint64_t batch_wanted(const struct batch *batch)
{
	uint64_t wanted = 0;

	pointer_each(const struct hook, hook, batch->hooks)
		if (!hook->out)
			wanted = hash_mix(wanted, (uintptr_t)hook);
	return wanted;
}

struct opened_link batch_open(struct batch *batch, struct gates *gates, struct kernel *kernel,
			      const struct hooks *hooks)
{
	g_autoptr(GArray) offsets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) semaphores = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) cookies = g_array_new(false, false, sizeof(uint64_t));
	struct opened_link opened = { batch, .thread = process_live_thread(batch->pid) };
	uint8_t *generation = &gates->generations[batch->gate];

	/* The gate must not be open to the new link yet, however many have failed before it. */
	do
		*generation = *generation % UINT8_MAX + 1;
	while (*generation == kernel->gates[batch->gate]);
	pointer_each(const struct hook, hook, batch->hooks) {
		if (hook->out)
			continue;
		opened.placed = hash_mix(opened.placed, (uintptr_t)hook);
		for (uint32_t site = hook->first_site; site < hook->first_site + hook->n_sites;
		     site++) {
			uint64_t cookie = K_COOKIE(site, batch->gate, *generation);

			g_array_append_val(offsets, hooks->sites[site].offset);
			g_array_append_val(semaphores, hooks->sites[site].semaphore);
			g_array_append_val(cookies, cookie);
		}
	}

	struct link_request request = {
		batch_first(batch)->binary,
		kernel->options.features.uprobe_multi ? batch->pid : opened.thread,
		cookies->len,
		(void *)offsets->data,
		(void *)semaphores->data,
		(void *)cookies->data,
	};

	if (cookies->len && !(opened.link = link_open(kernel, &request)))
		opened.cause = errno;
	return opened;
}

struct link *batch_switch(const struct opened_link *opened, const struct gates *gates,
			  struct kernel *kernel)
{
	struct batch *batch = opened->batch;
	struct link *former = batch->link;

	kernel->gates[batch->gate] = gates->generations[batch->gate];
	if (batch->placed != opened->placed)
		batch->placed_at = clock_now();
	batch->link = opened->link;
	batch->placed = opened->placed;
	batch->thread = opened->thread;
	return former;
}
