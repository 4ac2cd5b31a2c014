/* A backend's reply, as it would read on the wire: "STATUS\n", header lines, a blank one, a body.
 */
#include <string.h>

#include "exporter/otlp/reply.h"

static void judge(const char *text, size_t size, bool grpc)
{
	struct reply reply = { .grpc = grpc, .body = g_byte_array_new() };
	const char *end = text + size;

	for (const char *stop; (stop = memchr(text, '\n', end - text));) {
		g_autofree char *line = g_strndup(text, stop - text);
		size_t length = stop - text;

		text = stop + 1;
		if (!length)
			break;
		reply.status = reply.status ?: (long)(g_ascii_strtoull(line, NULL, 10) % 1000);
		reply_add_header(&reply, line, length);
	}
	reply_add_body(&reply, text, end - text);
	struct post_result result = reply_judge(&reply);

	g_assert(result.delay >= 0 && result.delay <= MAX_RETRY_DELAY);
	g_assert(result.reason || (result.outcome == OUTCOME_ACCEPTED && !result.rejected));
	g_free(result.reason);
	reply_clear(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	judge((const char *)data, size, false);
	judge((const char *)data, size, true);
	return 0;
}
