#include "record/block_writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/queue.h"
#include "record/format.h"

#define COMPRESSION_LEVEL 1

struct block_writer {
	int fd;
	char *name;
	bool may_wait;
	notice_fn *notice;
	struct queue *blocks;    /* of GBytes, weighed by their size */
	_Atomic(char *) failure; /* the first one's message */

	/* The writing thread's. */
	ZSTD_CCtx *zstd;
	bool has_header;
};

void block_writer_fail(struct block_writer *writer, const char *reason)
{
	char *none = NULL;
	char *message = g_strdup_printf(
		"cannot write %s: %s\n"
		"  it opens up to where it stops; record to a disk with more room or speed",
		writer->name, reason);

	if (!atomic_compare_exchange_strong(&writer->failure, &none, message))
		g_free(message);
	else if (writer->notice)
		writer->notice(message);
}

static void write_all(struct block_writer *writer, const char *bytes, size_t length)
{
	while (length && !writer->failure) {
		ssize_t written = TEMP_FAILURE_RETRY(write(writer->fd, bytes, length));

		if (written < 0) {
			block_writer_fail(writer, g_strerror(errno));
			return;
		}
		bytes += written;
		length -= written;
	}
}

static void write_block(void *item, void *context)
{
	struct format_header header = { .version = GUINT32_TO_LE(FORMAT_VERSION) };
	struct block_writer *writer = context;
	g_autoptr(GBytes) block = item;
	size_t length, room = ZSTD_compressBound(g_bytes_get_size(block));
	const void *bytes = g_bytes_get_data(block, &length);
	g_autofree char *frame = g_malloc(room);

	if (!writer->has_header) {
		memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
		write_all(writer, (const char *)&header, sizeof(header));
		writer->has_header = true;
	}
	length = ZSTD_compress2(writer->zstd, frame, room, bytes, length);
	if (ZSTD_isError(length))
		block_writer_fail(writer, ZSTD_getErrorName(length));
	else
		write_all(writer, frame, length);
}

static void drop_block(void *block, void *writer G_GNUC_UNUSED)
{
	g_bytes_unref(block);
}

struct block_writer *block_writer_new(int fd, const struct recorder_options *options)
{
	struct block_writer *writer = g_new0(struct block_writer, 1);
	struct stat status;

	writer->fd = fd;
	writer->name = g_strdup(options->name);
	writer->may_wait = options->may_wait;
	writer->notice = options->notice;
	writer->zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	/* It may have existed with another mode. Some file systems have none. */
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		fchmod(fd, 0600);
	/* Its thread gets no signals, so a closed pipe or a size limit is an error like any other.
	 */
	writer->blocks = queue_new(&(struct queue_options){ .limit = RECORDER_QUEUE_BYTES,
							    .drop = drop_block,
							    .consume = write_block,
							    .thread_name = "waitspan-record",
							    .context = writer });
	return writer;
}

void block_writer_add(struct block_writer *writer, const void *block, size_t length)
{
	/* Live, the recorder bounds the backlog: it knows which events can be left out. */
	if (!writer->failure)
		queue_push(writer->blocks, g_bytes_new(block, length), length,
			   writer->may_wait ? QUEUE_WAIT : QUEUE_EXCEED);
}

size_t block_writer_backlog(struct block_writer *writer)
{
	return queue_weight(writer->blocks);
}

bool block_writer_finish(struct block_writer *writer, GError **error)
{
	queue_finish(writer->blocks, NEVER);
	return !writer->failure || fail(error, "%s", (char *)writer->failure);
}

void block_writer_free(struct block_writer *writer)
{
	block_writer_finish(writer, NULL);
	queue_free(writer->blocks);
	ZSTD_freeCCtx(writer->zstd);
	g_free(writer->failure);
	g_free(writer->name);
	g_free(writer);
}
