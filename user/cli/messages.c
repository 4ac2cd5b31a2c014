#include "cli/messages.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/queue.h"
#include "base/text.h"

#define MAX_DEFERRED 1000 /* further notices are counted */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the next two */
static struct queue *deferred;
static unsigned left_out;
static _Atomic bool erasing;

static void print(void *text, void *data G_GNUC_UNUSED)
{
	fprintf(stderr, "%s%s", erasing ? ERASE_BELOW : "", (char *)text);
	g_free(text);
}

static void leave_out(void *text, void *data G_GNUC_UNUSED)
{
	left_out++;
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
	pthread_mutex_lock(&lock);
	if (deferred)
		queue_push(deferred, g_string_free(text, FALSE), 1, QUEUE_REFUSE);
	else
		print(g_string_free(text, FALSE), NULL);
	pthread_mutex_unlock(&lock);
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
	pthread_mutex_lock(&lock);
	deferred = queue_new(&(struct queue_options){
		.limit = MAX_DEFERRED,
		.drop = leave_out,
		.consume = print,
		.thread_name = "waitspan-notice",
	});
	pthread_mutex_unlock(&lock);
}

void notices_resume(void)
{
	pthread_mutex_lock(&lock);
	queue_finish(deferred, NEVER);
	g_clear_pointer(&deferred, queue_free);
	pthread_mutex_unlock(&lock);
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
