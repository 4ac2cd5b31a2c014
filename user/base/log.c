#include "base/log.h"

#include "base/clock.h"

static notice_fn *writer;
static nanos_t enabled_at;

void log_enable(notice_fn *write)
{
	writer = write;
	enabled_at = clock_now();
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	if (!writer)
		return;

	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "[%7.3f] ", (double)(clock_now() - enabled_at) / SECOND);
	va_start(arguments, format);
	g_string_append_vprintf(line, format, arguments);
	va_end(arguments);
	writer(line->str);
}
