#include "cli/messages.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_DEFERRED 1000 /* further notices are counted */

G_LOCK_DEFINE_STATIC(printer);
static GThreadPool *printer;
static unsigned left_out;
static _Atomic bool erasing;

static void print(void *text, void *data G_GNUC_UNUSED)
{
	fprintf(stderr, "%s%s", erasing ? ERASE_BELOW : "", (char *)text);
	g_free(text);
}

void notice(const char *message)
{
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
	GString *text = g_string_new("waitspan: ");

	for (char **line = lines; *line; line++) {
		g_autofree char *printable = text_printable(*line);

		/* Indented, so that a target's name can't pass for a message of ours. */
		g_string_append_printf(text, "%s%s\n", line > lines && **line != ' ' ? "  " : "",
				       printable);
	}
	G_LOCK(printer);
	if (!printer) {
		print(g_string_free(text, FALSE), NULL);
	} else if (g_thread_pool_unprocessed(printer) < MAX_DEFERRED) {
		g_thread_pool_push(printer, g_string_free(text, FALSE), NULL);
	} else {
		left_out++;
		g_string_free(text, TRUE);
	}
	G_UNLOCK(printer);
}

void noticef(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	notice(message);
}

void notices_defer(void)
{
	G_LOCK(printer);
	printer = g_thread_pool_new(print, NULL, 1, TRUE, NULL);
	G_UNLOCK(printer);
}

void notices_resume(void)
{
	G_LOCK(printer);
	g_thread_pool_free(g_steal_pointer(&printer), FALSE, TRUE);
	G_UNLOCK(printer);
	if (left_out)
		noticef("%u more messages came while standard error was blocked", left_out);
}

void notices_erase_screen(bool on)
{
	erasing = on && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

bool flush_stdout(GError **error)
{
	if (fflush(stdout) || ferror(stdout))
		return fail(error, "cannot write to standard output: %s", g_strerror(errno));
	return true;
}

void gather_error(GError **error, GError *next)
{
	if (next && *error) {
		notice(next->message);
		g_error_free(next);
	} else if (next) {
		*error = next;
	}
}
