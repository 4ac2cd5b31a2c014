/* planted_race counter|table locked|unlocked: two threads change one thing. */
#include <glib.h>
#include <stdbool.h>

static bool uses_table, is_locked;
static GMutex lock;
static GHashTable *table;
static volatile int counter;
static int n_done; /* relaxed, so that it orders nothing */

static void *change(void *turn)
{
	/* One after the other: ThreadSanitizer can miss two accesses at the very same moment. */
	while (__atomic_load_n(&n_done, __ATOMIC_RELAXED) != GPOINTER_TO_INT(turn))
		g_thread_yield();
	if (is_locked)
		g_mutex_lock(&lock);
	if (uses_table)
		g_hash_table_remove(table, turn);
	else
		counter++;
	if (is_locked)
		g_mutex_unlock(&lock);
	__atomic_add_fetch(&n_done, 1, __ATOMIC_RELAXED);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	uses_table = g_str_equal(argv[1], "table");
	is_locked = g_str_equal(argv[2], "locked");
	table = g_hash_table_new(NULL, NULL);

	GThread *other = g_thread_new("other", change, GINT_TO_POINTER(0));

	change(GINT_TO_POINTER(1));
	g_thread_join(other);
	return 0;
}
