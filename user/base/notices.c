#include "base/notices.h"

#include "base/clock.h"
#include "base/each.h"
#include "base/lock.h"

#define MAX_NOTICES 1000
/* A run of weeks must still be able to warn, so a full table is emptied this often. */
#define FORGET_PERIOD (600 * SECOND)

struct notices {
	notice_fn *notice;
	pthread_mutex_t lock;
	GHashTable *said; /* by message: how often it was a limit */
	nanos_t forget_at;
};

struct notices *notices_new(notice_fn *notice)
{
	struct notices *notices = g_new0(struct notices, 1);

	notices->notice = notice;
	notices->forget_at = clock_now() + FORGET_PERIOD;
	notices->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	pthread_mutex_init(&notices->lock, NULL);
	return notices;
}

void notices_free(struct notices *notices)
{
	pthread_mutex_destroy(&notices->lock);
	g_hash_table_unref(notices->said);
	g_free(notices);
}

static gboolean was_no_limit(void *message G_GNUC_UNUSED, void *count, void *unused G_GNUC_UNUSED)
{
	return !count;
}

static void say(struct notices *notices, const char *message, bool is_limit)
{
	void *count = NULL;

	LOCKED(&notices->lock);

	bool is_new = !g_hash_table_lookup_extended(notices->said, message, NULL, &count);

	if (is_new && g_hash_table_size(notices->said) == MAX_NOTICES &&
	    clock_now() >= notices->forget_at) {
		g_hash_table_foreach_remove(notices->said, was_no_limit, NULL);
		notices->forget_at = clock_now() + FORGET_PERIOD;
	}
	if (is_new && g_hash_table_size(notices->said) == MAX_NOTICES)
		return;
	g_hash_table_insert(notices->said, g_strdup(message),
			    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(count) + is_limit));
	if (is_new && notices->notice)
		notices->notice(message);
}

void notice_limit(struct notices *notices, const char *message)
{
	say(notices, message, true);
}

void notices_tell_counts(struct notices *notices)
{
	LOCKED(&notices->lock);

	GHashTableIter each = hash_begin(notices->said);
	void *message, *count;

	while (notices->notice && g_hash_table_iter_next(&each, &message, &count)) {
		g_autofree char *text =
			g_strdup_printf("%zu times in all: %.*s", GPOINTER_TO_SIZE(count),
					(int)strcspn(message, "\n"), (char *)message);

		if (GPOINTER_TO_SIZE(count) > 1)
			notices->notice(text);
	}
}

void notice_once(struct notices *notices, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	say(notices, message, false);
}
