#include "attach/leases.h"

#include <errno.h>

#include "base/each.h"
#include "base/lock.h"
#include "base/log.h"
#include "binary/lease.h"

/* A file that stays open for writing for this long, and doesn't change, is probed without a lease.
 */
#define IDLE_WRITER (5 * SECOND)

enum lease_state {
	LEASE_HELD,
	LEASE_NONE,     /* it is probed all the same, and a change is seen only afterwards */
	LEASE_BREAKING, /* a writer waits for the probes to be out */
	LEASE_BROKEN,
};

struct leased_file {
	struct binary *binary;
	enum lease_state state;
	nanos_t broken_at;
	bool may_lease; /* for LEASE_NONE: it is worth asking again */
};

struct leases {
	struct link_table *links;
	struct notices *notices;
	pthread_mutex_t lock;
	GHashTable *files; /* by binary */
};

static void free_file(void *data)
{
	struct leased_file *file = data;

	binary_release(file->binary);
	binary_unref(file->binary);
	g_free(file);
}

struct leases *leases_new(struct link_table *links, struct notices *notices)
{
	struct leases *leases = g_new(struct leases, 1);

	*leases = (struct leases){ links, notices, PTHREAD_MUTEX_INITIALIZER,
				   g_hash_table_new_full(NULL, NULL, NULL, free_file) };
	return leases;
}

void leases_free(struct leases *leases)
{
	g_hash_table_unref(leases->files);
	pthread_mutex_destroy(&leases->lock);
	g_free(leases);
}

/* Returns false if it is open for writing. */
static bool take_lease(struct leased_file *file)
{
	int cause = binary_lease(file->binary);

	file->state = cause ? LEASE_NONE : LEASE_HELD;
	file->may_lease = cause == EAGAIN;
	return cause != EAGAIN;
}

void leases_add(struct leases *leases, struct binary *binary)
{
	struct leased_file file = { .binary = binary, .broken_at = clock_now() };

	LOCKED(&leases->lock);
	if (g_hash_table_contains(leases->files, binary))
		return;
	if (!take_lease(&file) && binary_age(binary) < IDLE_WRITER) {
		file.state = LEASE_BROKEN;
		link_table_set_file_busy(leases->links, binary_id(binary), true);
		notice_once(leases->notices, "%s is being written, so its probes wait",
			    binary_path(binary));
	}
	log_debug("%s %s", binary_path(binary),
		  file.state == LEASE_HELD ? "is leased" : "has no lease");
	g_hash_table_insert(leases->files, binary_ref(binary), g_memdup2(&file, sizeof(file)));
}

void leases_remove(struct leases *leases, struct binary *binary)
{
	LOCKED(&leases->lock);
	g_hash_table_remove(leases->files, binary);
}

static void take_probes_out(struct leases *leases, struct leased_file *file)
{
	file->state = LEASE_BREAKING;
	link_table_set_file_busy(leases->links, binary_id(file->binary), true);
	notice_once(leases->notices, "%s is being overwritten, so its probes are out meanwhile",
		    binary_path(file->binary));
}

/* A file that has changed is another binary, which gets probes of its own where it is mapped. */
static void put_probes_back_if_safe(struct leases *leases, struct leased_file *file)
{
	if (binary_has_changed(file->binary))
		return;
	/* Only under the lease can it not change any more. */
	if ((!take_lease(file) && clock_now() - file->broken_at < IDLE_WRITER) ||
	    binary_has_changed(file->binary)) {
		binary_release(file->binary);
		file->state = LEASE_BROKEN;
		return;
	}
	link_table_set_file_busy(leases->links, binary_id(file->binary), false);
	notice_once(leases->notices, "%s is unchanged, so its probes are back",
		    binary_path(file->binary));
}

static void review_file(struct leases *leases, struct leased_file *file)
{
	switch (file->state) {
	case LEASE_NONE:
	case LEASE_HELD:
		if (file->state == LEASE_NONE && file->may_lease)
			take_lease(file);
		if ((file->state == LEASE_HELD && binary_has_waiting_writer(file->binary)) ||
		    binary_has_changed(file->binary))
			take_probes_out(leases, file);
		break;
	case LEASE_BREAKING:
		if (link_table_is_closing(leases->links))
			break;
		binary_release(file->binary);
		file->state = LEASE_BROKEN;
		file->broken_at = clock_now();
		break;
	case LEASE_BROKEN:
		put_probes_back_if_safe(leases, file);
		break;
	}
}

void leases_review(struct leases *leases)
{
	LOCKED(&leases->lock);
	hash_each(struct leased_file, file, leases->files)
		review_file(leases, file);
}

void leases_release_all(struct leases *leases)
{
	LOCKED(&leases->lock);
	hash_each(struct leased_file, file, leases->files) {
		binary_release(file->binary);
		if (file->state == LEASE_HELD) {
			file->state = LEASE_NONE;
			file->may_lease = true;
		}
	}
}
