#include "base/notices.h"

#define MAX_NOTICES 1000

struct notices {
	notice_fn *notice;
	GMutex lock;
	GHashTable *said;
};

struct notices *notices_new(notice_fn *notice)
{
	struct notices *notices = g_new0(struct notices, 1);

	notices->notice = notice;
	notices->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&notices->lock);
	return notices;
}

void notices_free(struct notices *notices)
{
	g_mutex_clear(&notices->lock);
	g_hash_table_unref(notices->said);
	g_free(notices);
}

void notice_once(struct notices *notices, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	g_mutex_lock(&notices->lock);

	bool is_new = g_hash_table_size(notices->said) < MAX_NOTICES &&
		      g_hash_table_add(notices->said, g_strdup(message));

	g_mutex_unlock(&notices->lock);
	if (is_new && notices->notice)
		notices->notice(message);
}
