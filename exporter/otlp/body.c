#include "exporter/otlp/body.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)

struct __attribute__((packed)) grpc_prefix {
	uint8_t compressed;
	uint32_t length; /* big-endian */
};

static GBytes *gzip_bytes(GBytes *plain)
{
	z_stream stream = {
		.next_in = g_bytes_get_data(plain, NULL),
		.avail_in = g_bytes_get_size(plain),
	};

	/* The fastest level: we share the machine with the target. */
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
		g_error("out of memory");
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	uint8_t *out = stream.next_out = g_malloc(stream.avail_out);

	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return g_bytes_new_take(out, stream.total_out);
}

static GBytes *gunzip(const uint8_t *data, size_t size)
{
	g_autofree uint8_t *out = g_malloc(MAX_REPLY_BYTES + 1);
	z_stream stream = {
		.next_in = data, .avail_in = size, .next_out = out, .avail_out = MAX_REPLY_BYTES + 1
	};
	bool whole =
		!inflateInit2(&stream, GZIP_WINDOW) && inflate(&stream, Z_FINISH) == Z_STREAM_END;

	inflateEnd(&stream);
	return whole || !stream.avail_out ? g_bytes_new(out, stream.total_out) : NULL;
}

GBytes *body_wrap(GBytes *message, bool grpc, bool gzip)
{
	g_autoptr(GBytes) payload = gzip ? gzip_bytes(message) : g_bytes_ref(message);

	if (!grpc)
		return g_steal_pointer(&payload);
	struct grpc_prefix prefix = { gzip, GUINT32_TO_BE(g_bytes_get_size(payload)) };
	GByteArray *framed = g_bytes_unref_to_array(g_steal_pointer(&payload));

	return g_byte_array_free_to_bytes(
		g_byte_array_prepend(framed, (const uint8_t *)&prefix, sizeof(prefix)));
}

GBytes *body_unwrap_grpc(const uint8_t *body, size_t size)
{
	struct grpc_prefix prefix;

	if (size < sizeof(prefix))
		return NULL;
	memcpy(&prefix, body, sizeof(prefix));
	body += sizeof(prefix);
	size -= sizeof(prefix);
	if (prefix.compressed > 1 || GUINT32_FROM_BE(prefix.length) != size)
		return NULL;
	return prefix.compressed ? gunzip(body, size) : g_bytes_new(body, size);
}
