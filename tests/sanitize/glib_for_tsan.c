/*
 * Shows GLib to ThreadSanitizer. Only the programs that are built with it link this file.
 *
 * GLib is not instrumented, and its locks are bare futexes. Left alone, ThreadSanitizer would
 * report all that such a lock guards, and would miss two threads in one hash table. So each
 * function here takes the place of GLib's, calls it, and says what it meant.
 *
 * A way to synchronize that is missing here gives a false report. It never hides a true one.
 */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* ThreadSanitizer's run-time library has these, but not its header. */
void __tsan_read1(const void *address);
void __tsan_write1(const void *address);
void __tsan_ignore_thread_begin(void);
void __tsan_ignore_thread_end(void);

/* The program's own definition comes first, so GLib's is the next. */
#define GLIB(function)                                                      \
	({                                                                  \
		static void *cached;                                        \
		void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);   \
                                                                            \
		if (!found) {                                               \
			found = dlsym(RTLD_NEXT, #function);                \
			__atomic_store_n(&cached, found, __ATOMIC_RELAXED); \
		}                                                           \
		(__typeof__(&(function)))found;                             \
	})

#define STAND_IN(type, function, parameters, arguments, before, after) \
	type(function) parameters                                      \
	{                                                              \
		before;                                                \
		type result = GLIB(function) arguments;                \
		after;                                                 \
		return result;                                         \
	}

#define VOID_STAND_IN(function, parameters, arguments, before, after) \
	void(function) parameters                                     \
	{                                                             \
		before;                                               \
		GLIB(function) arguments;                             \
		after;                                                \
	}

#define RELEASE(address) __tsan_release((void *)(address))
#define ACQUIRE(address) __tsan_acquire((void *)(address))

/* clang-format off */

/* Locks, and what is done once. */
VOID_STAND_IN(g_mutex_lock, (GMutex *mutex), (mutex), , ACQUIRE(mutex))
VOID_STAND_IN(g_mutex_unlock, (GMutex *mutex), (mutex), RELEASE(mutex), )
STAND_IN(gboolean, g_mutex_trylock, (GMutex *mutex), (mutex), , if (result) ACQUIRE(mutex))
VOID_STAND_IN(g_cond_wait, (GCond *cond, GMutex *mutex), (cond, mutex),
	      RELEASE(mutex), ACQUIRE(mutex))
STAND_IN(gboolean, g_cond_wait_until, (GCond *cond, GMutex *mutex, gint64 end), (cond, mutex, end),
	 RELEASE(mutex), ACQUIRE(mutex))
STAND_IN(gboolean, g_once_init_enter, (volatile void *place), (place), , ACQUIRE(place))
VOID_STAND_IN(g_once_init_leave, (volatile void *place, gsize value), (place, value),
	      RELEASE(place), )

/* Whoever drops the last reference comes after all who held one. */
STAND_IN(gboolean, g_atomic_ref_count_dec, (gatomicrefcount *count), (count),
	 RELEASE(count), if (result) ACQUIRE(count))

/*
 * An array doesn't say which reference was its last, so each that is dropped comes after all before
 * it. GLib's own lock, which ThreadSanitizer can't see, keeps the drops in that same order.
 */
void g_array_unref(GArray *array)
{
	static GMutex order;
	static _Thread_local int depth;

	if (!depth++)
		GLIB(g_mutex_lock)(&order);
	ACQUIRE(array);
	RELEASE(array);
	GLIB(g_array_unref)(array);
	if (!--depth)
		GLIB(g_mutex_unlock)(&order);
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box)
{
	ACQUIRE(box);
	if (clear_box)
		clear_box(box);
}

VOID_STAND_IN(g_atomic_rc_box_release_full, (void *box, GDestroyNotify clear),
	      (box, acquire_and_clear), RELEASE(box); clear_box = clear, )

/* GLib's own tables, which it guards with calls that never leave the library. */
#define SELF_GUARDED(type, function, parameters, arguments) \
	STAND_IN(type, function, parameters, arguments, \
		 __tsan_ignore_thread_begin(), __tsan_ignore_thread_end())

SELF_GUARDED(GQuark, g_quark_from_static_string, (const char *text), (text))
SELF_GUARDED(char *, g_ref_string_new_intern, (const char *text), (text))
VOID_STAND_IN(g_ref_string_release, (char *text), (text),
	      __tsan_ignore_thread_begin(), __tsan_ignore_thread_end())

/* Any use of a container reads or writes it as a whole. */
#define READS(type, function, parameters, arguments) \
	STAND_IN(type, function, parameters, arguments, __tsan_read1(self), )
#define WRITES(type, function, parameters, arguments) \
	STAND_IN(type, function, parameters, arguments, __tsan_write1(self), )

READS(void *, g_hash_table_lookup, (GHashTable *self, const void *key), (self, key))
READS(gboolean, g_hash_table_lookup_extended,
      (GHashTable *self, const void *key, void **found, void **value), (self, key, found, value))
READS(gboolean, g_hash_table_contains, (GHashTable *self, const void *key), (self, key))
READS(guint, g_hash_table_size, (GHashTable *self), (self))
VOID_STAND_IN(g_hash_table_iter_init, (GHashTableIter *each, GHashTable *self), (each, self),
	      __tsan_read1(self), )
WRITES(gboolean, g_hash_table_insert, (GHashTable *self, void *key, void *value), (self, key, value))
WRITES(gboolean, g_hash_table_replace, (GHashTable *self, void *key, void *value), (self, key, value))
WRITES(gboolean, g_hash_table_add, (GHashTable *self, void *key), (self, key))
WRITES(gboolean, g_hash_table_remove, (GHashTable *self, const void *key), (self, key))
VOID_STAND_IN(g_hash_table_remove_all, (GHashTable *self), (self), __tsan_write1(self), )
WRITES(GArray *, g_array_append_vals, (GArray *self, const void *items, guint n), (self, items, n))
VOID_STAND_IN(g_ptr_array_add, (GPtrArray *self, void *item), (self, item), __tsan_write1(self), )
VOID_STAND_IN(g_queue_push_tail, (GQueue *self, void *item), (self, item), __tsan_write1(self), )
WRITES(void *, g_queue_pop_head, (GQueue *self), (self))
