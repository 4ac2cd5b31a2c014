/* Reads the file a block at a time, so that nothing is used before its checksum has passed. */
#include "record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

#include "record/decode.h"

struct recording {
	int fd;
	char *name;
	bool finished;  /* nothing more will come out */
	bool exhausted; /* the file has no more bytes, so `block` may be only the start of one */
	bool has_end_mark;
	uint64_t n_events;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer input;
	struct record_cursor block;
	struct record_decoder decoder;
	uint8_t input_bytes[128 << 10];
	uint8_t block_bytes[MAX_BLOCK_BYTES + 1];
};

bool recording_has_magic(const void *start, size_t length)
{
	return length >= RECORDING_MAGIC_BYTES &&
	       memcmp(start, FORMAT_MAGIC, RECORDING_MAGIC_BYTES) == 0;
}

/* Adds to the input, which is empty or holds the start of the header. */
static bool read_more(struct recording *recording, GError **error)
{
	ZSTD_inBuffer *input = &recording->input;

	if (input->pos == input->size)
		input->pos = input->size = 0;

	ssize_t length =
		TEMP_FAILURE_RETRY(read(recording->fd, recording->input_bytes + input->size,
					sizeof(recording->input_bytes) - input->size));

	if (length < 0)
		return fail(error, "cannot read %s: %s", recording->name, g_strerror(errno));
	input->size += length;
	recording->exhausted = !length;
	return true;
}

static bool read_header(struct recording *recording, GError **error)
{
	struct format_header header;

	while (recording->input.size < sizeof(header) && !recording->exhausted) {
		if (!read_more(recording, error))
			return false;
	}
	if (!recording_has_magic(recording->input_bytes, recording->input.size))
		return fail(error,
			    "%s is not a waitspan recording\n  to make one: waitspan trace -o "
			    "FILE.wspan",
			    recording->name);
	recording->input.pos = MIN(sizeof(header), recording->input.size);
	memcpy(&header, recording->input_bytes, sizeof(header));

	uint32_t version = GUINT32_FROM_LE(header.version);

	if (!recording->exhausted && (!version || version > FORMAT_VERSION))
		return fail(error,
			    "%s is a recording of version %u, and this waitspan reads up to "
			    "version %d\n"
			    "  upgrade waitspan",
			    recording->name, version, FORMAT_VERSION);
	return true;
}

struct recording *recording_open_fd(int fd, const char *name, GError **error)
{
	g_autoptr(Recording) recording = g_new0(struct recording, 1);

	recording->fd = fd;
	recording->name = g_strdup(name);
	recording->input.src = recording->input_bytes;
	recording->zstd = ZSTD_createDCtx();
	ZSTD_DCtx_setParameter(recording->zstd, ZSTD_d_windowLogMax,
			       g_bit_storage(MAX_BLOCK_BYTES));
	return read_header(recording, error) ? g_steal_pointer(&recording) : NULL;
}

struct recording *recording_open(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		g_set_error(error, WAITSPAN_ERROR, ERROR_FAILED, "cannot read %s: %s", path,
			    g_strerror(errno));
		return NULL;
	}
	return recording_open_fd(fd, path, error);
}

static bool fail_damaged(const struct recording *recording, const char *cause, GError **error)
{
	return fail(error,
		    "%s is damaged after %" PRIu64
		    " events: %s\n  copy it again from where it was made",
		    recording->name, recording->n_events, cause);
}

static bool read_block(struct recording *recording, GError **error)
{
	ZSTD_outBuffer output = { recording->block_bytes, sizeof(recording->block_bytes), 0 };

	for (size_t missing = 1; missing && !recording->exhausted;) {
		if (recording->input.pos == recording->input.size && !read_more(recording, error))
			return false;
		missing = ZSTD_decompressStream(recording->zstd, &output, &recording->input);
		if (ZSTD_isError(missing))
			return fail_damaged(recording, ZSTD_getErrorName(missing), error);
		if (output.pos > MAX_BLOCK_BYTES)
			return fail_damaged(recording, "a block is too long", error);
	}
	recording->block = (struct record_cursor){ recording->block_bytes,
						   recording->block_bytes + output.pos, false };
	return true;
}

/* False at the end, or with an error. */
static bool read_event(struct recording *recording, GError **error)
{
	for (;;) {
		while (recording->block.at == recording->block.end) {
			if (recording->exhausted || !read_block(recording, error))
				return false;
		}
		switch (record_decode(&recording->decoder, &recording->block)) {
		case DECODED_EVENT:
			return true;
		case DECODED_UNKNOWN:
			continue;
		case DECODED_END_MARK:
			recording->has_end_mark = !recording->exhausted;
			return false;
		case DECODED_PART:
			return !recording->exhausted &&
			       fail_damaged(recording, "a record is too long", error);
		case DECODED_INVALID:
			return fail_damaged(recording,
					    "a record is out of range, or needs a newer waitspan",
					    error);
		}
	}
}

struct event *recording_next(struct recording *recording, GError **error)
{
	recording->finished = recording->finished || !read_event(recording, error);
	if (recording->finished)
		return NULL;
	recording->n_events++;
	return &recording->decoder.event;
}

bool recording_was_cut(const struct recording *recording)
{
	return !recording->has_end_mark;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	close(recording->fd);
	ZSTD_freeDCtx(recording->zstd);
	g_free(recording->name);
	g_free(recording);
}
