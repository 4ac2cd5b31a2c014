#include "import/codec.h"

#include <errno.h>
#include <lz4.h>
#include <snappy-c.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define CHUNK (128 << 10)
#define MAX_BLOCK (64 << 20) /* Spark writes blocks of 32 KiB, and can be set to 32 MiB */

#define LZ4_MAGIC "LZ4Block"
#define LZ4_HEADER 21
#define LZ4_STORED 1
#define SNAPPY_MAGIC "\x82SNAPPY"
#define SNAPPY_HEADER 16

/* Decodes from the packed bytes. It takes and gives nothing when it needs more of them. */
typedef bool decode_fn(struct codec *codec, GByteArray *plain, GError **error);

struct codec {
	FILE *file;
	decode_fn *decode;
	GByteArray *packed;
	size_t taken;
	uint64_t file_bytes;
	bool mid_stream;
	ZSTD_DStream *zstd;
	z_stream gzip;
};

static uint8_t *next_bytes(const struct codec *codec)
{
	return codec->packed->data + codec->taken;
}

static size_t bytes_left(const struct codec *codec)
{
	return codec->packed->len - codec->taken;
}

static bool starts_with(const struct codec *codec, const char *magic)
{
	return bytes_left(codec) >= strlen(magic) &&
	       !memcmp(next_bytes(codec), magic, strlen(magic));
}

static uint32_t word_at(const struct codec *codec, size_t offset)
{
	uint32_t word;

	memcpy(&word, next_bytes(codec) + offset, sizeof(word));
	return word;
}

static void *grow(GByteArray *array, size_t size)
{
	return g_byte_array_set_size(array, array->len + size)->data + array->len - size;
}

static bool decode_plain(struct codec *codec, GByteArray *plain, GError **error G_GNUC_UNUSED)
{
	g_byte_array_append(plain, next_bytes(codec), bytes_left(codec));
	codec->taken = codec->packed->len;
	return true;
}

static bool decode_zstd(struct codec *codec, GByteArray *plain, GError **error)
{
	ZSTD_inBuffer in = { next_bytes(codec), bytes_left(codec), 0 };
	ZSTD_outBuffer out = { grow(plain, CHUNK), CHUNK, 0 };

	if (!codec->zstd)
		codec->zstd = ZSTD_createDStream();
	size_t result = ZSTD_decompressStream(codec->zstd, &out, &in);

	g_byte_array_set_size(plain, plain->len - CHUNK + out.pos);
	if (ZSTD_isError(result))
		return fail(error, "its zstd data is damaged: %s", ZSTD_getErrorName(result));
	codec->taken += in.pos;
	if (in.pos || out.pos)
		codec->mid_stream = result != 0;
	return true;
}

static bool decode_gzip(struct codec *codec, GByteArray *plain, GError **error)
{
	z_stream *gzip = &codec->gzip;

	if (!gzip->state && inflateInit2(gzip, MAX_WBITS + 16) != Z_OK)
		return fail(error, "there is no memory to unpack it");
	gzip->next_in = next_bytes(codec);
	gzip->avail_in = bytes_left(codec);
	gzip->next_out = grow(plain, CHUNK);
	gzip->avail_out = CHUNK;
	int result = inflate(gzip, Z_NO_FLUSH);

	g_byte_array_set_size(plain, plain->len - gzip->avail_out);
	codec->taken = codec->packed->len - gzip->avail_in;
	if (result == Z_STREAM_END)
		inflateReset(gzip);
	else if (result != Z_OK && result != Z_BUF_ERROR)
		return fail(error, "its gzip data is damaged: %s", gzip->msg ?: zError(result));
	codec->mid_stream = gzip->total_in > 0;
	return true;
}

/* lz4-java's blocks: magic, method, packed size, plain size, checksum, data. */
static bool decode_lz4(struct codec *codec, GByteArray *plain, GError **error)
{
	if (bytes_left(codec) < LZ4_HEADER)
		return true;
	const char *data = (char *)next_bytes(codec) + LZ4_HEADER;
	bool stored = next_bytes(codec)[8] >> 4 == LZ4_STORED;
	uint32_t packed = GUINT32_FROM_LE(word_at(codec, 9));
	uint32_t size = GUINT32_FROM_LE(word_at(codec, 13));

	if (!starts_with(codec, LZ4_MAGIC) || packed > MAX_BLOCK || size > MAX_BLOCK)
		return fail(error, "its lz4 data is damaged: a block has a bad header");
	if (bytes_left(codec) < LZ4_HEADER + packed)
		return true;
	if (stored)
		g_byte_array_append(plain, (const uint8_t *)data, packed);
	else if (size && LZ4_decompress_safe(data, grow(plain, size), packed, size) != (int)size)
		return fail(error, "its lz4 data is damaged: a block does not unpack");
	codec->taken += LZ4_HEADER + packed;
	return true;
}

/* snappy-java's stream: a header, which may recur, then blocks that each follow their size. */
static bool decode_snappy(struct codec *codec, GByteArray *plain, GError **error)
{
	if (bytes_left(codec) < sizeof(uint32_t))
		return true;
	if (next_bytes(codec)[0] == (uint8_t)SNAPPY_MAGIC[0]) {
		codec->taken += bytes_left(codec) >= SNAPPY_HEADER ? SNAPPY_HEADER : 0;
		return true;
	}
	const char *data = (char *)next_bytes(codec) + sizeof(uint32_t);
	size_t packed = GUINT32_FROM_BE(word_at(codec, 0)), size;

	if (packed > MAX_BLOCK)
		return fail(error, "its snappy data is damaged: a block has a bad size");
	if (bytes_left(codec) < sizeof(uint32_t) + packed)
		return true;
	if (snappy_uncompressed_length(data, packed, &size) != SNAPPY_OK || size > MAX_BLOCK ||
	    (size && snappy_uncompress(data, packed, grow(plain, size), &size) != SNAPPY_OK))
		return fail(error, "its snappy data is damaged: a block does not unpack");
	codec->taken += sizeof(uint32_t) + packed;
	return true;
}

static bool refuse_lzf(struct codec *codec G_GNUC_UNUSED, GByteArray *plain G_GNUC_UNUSED,
		       GError **error)
{
	return fail(error, "it is compressed with lzf, which waitspan does not read\n"
			   "  unpack it, or set spark.eventLog.compression.codec to zstd");
}

static decode_fn *choose_decoder(const struct codec *codec)
{
	static const struct {
		const char *magic;
		decode_fn *decode;
	} formats[] = {
		{ "\x28\xb5\x2f\xfd", decode_zstd },
		{ "\x1f\x8b\x08", decode_gzip },
		{ LZ4_MAGIC, decode_lz4 },
		{ SNAPPY_MAGIC, decode_snappy },
		{ "ZV", refuse_lzf },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (starts_with(codec, formats[i].magic))
			return formats[i].decode;
	return decode_plain;
}

static bool read_packed(struct codec *codec, GError **error)
{
	g_byte_array_remove_range(codec->packed, 0, codec->taken);
	codec->taken = 0;
	size_t size = fread(grow(codec->packed, CHUNK), 1, CHUNK, codec->file);

	codec->file_bytes += size;
	g_byte_array_set_size(codec->packed, codec->packed->len - CHUNK + size);
	return !ferror(codec->file) || fail(error, "%s", g_strerror(errno));
}

bool codec_read(struct codec *codec, GByteArray *plain, GError **error)
{
	if (!codec->decode) {
		if (!read_packed(codec, error))
			return false;
		codec->decode = choose_decoder(codec);
	}
	for (guint had = plain->len; plain->len == had;) {
		size_t taken = codec->taken;

		if (!codec->decode(codec, plain, error))
			return false;
		if (codec->taken > taken || plain->len > had)
			continue;
		if (feof(codec->file))
			break;
		if (!read_packed(codec, error))
			return false;
	}
	return true;
}

uint64_t codec_file_bytes(const struct codec *codec)
{
	return codec->file_bytes;
}

bool codec_was_cut(const struct codec *codec)
{
	return codec->mid_stream || bytes_left(codec);
}

struct codec *codec_new(FILE *file)
{
	struct codec *codec = g_new0(struct codec, 1);

	codec->file = file;
	codec->packed = g_byte_array_sized_new(CHUNK);
	return codec;
}

void codec_free(struct codec *codec)
{
	ZSTD_freeDStream(codec->zstd);
	inflateEnd(&codec->gzip);
	g_byte_array_unref(codec->packed);
	g_free(codec);
}
