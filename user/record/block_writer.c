#include "record/block_writer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "record/format.h"

#define COMPRESSION_LEVEL 1

struct block_writer {
	int fd;
	char *name;
	bool may_wait;
	notice_fn *notice;
	GThread *thread;
	atomic_size_t backlog;
	_Atomic(char *) failure; /* the first one's message */
	pthread_mutex_t lock;
	pthread_cond_t changed; /* the backlog, or the two below */
	GQueue blocks;          /* GBytes */
	bool closing;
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

static void write_block(struct block_writer *writer, ZSTD_CCtx *zstd, GBytes *block)
{
	size_t length, room = ZSTD_compressBound(g_bytes_get_size(block));
	const void *bytes = g_bytes_get_data(block, &length);
	g_autofree char *frame = g_malloc(room);

	length = ZSTD_compress2(zstd, frame, room, bytes, length);
	if (ZSTD_isError(length))
		block_writer_fail(writer, ZSTD_getErrorName(length));
	else
		write_all(writer, frame, length);
}

/* Takes the previous block's bytes off the backlog, and waits for the next. NULL at the end. */
static GBytes *next_block(struct block_writer *writer, size_t written)
{
	pthread_mutex_lock(&writer->lock);
	writer->backlog -= written;
	pthread_cond_broadcast(&writer->changed);
	while (g_queue_is_empty(&writer->blocks) && !writer->closing)
		pthread_cond_wait(&writer->changed, &writer->lock);

	GBytes *block = g_queue_pop_head(&writer->blocks);

	pthread_mutex_unlock(&writer->lock);
	return block;
}

static void *write_blocks(void *context)
{
	struct format_header header = { .version = GUINT32_TO_LE(FORMAT_VERSION) };
	struct block_writer *writer = context;
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	size_t written = 0;
	sigset_t signals;

	/* A closed pipe or a file size limit must be an error here, not the end of the process. */
	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
	write_all(writer, (const char *)&header, sizeof(header));
	for (GBytes *block; (block = next_block(writer, written)); g_bytes_unref(block)) {
		write_block(writer, zstd, block);
		written = g_bytes_get_size(block);
	}
	ZSTD_freeCCtx(zstd);
	return NULL;
}

struct block_writer *block_writer_new(int fd, const struct recorder_options *options)
{
	struct block_writer *writer = g_new0(struct block_writer, 1);
	struct stat status;

	writer->fd = fd;
	writer->name = g_strdup(options->name);
	writer->may_wait = options->may_wait;
	writer->notice = options->notice;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	/* It may have existed with another mode. Some file systems have none, which is no failure.
	 */
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		fchmod(fd, 0600);
	writer->thread = g_thread_new("record", write_blocks, writer);
	return writer;
}

void block_writer_add(struct block_writer *writer, const void *block, size_t length)
{
	if (writer->failure)
		return;

	GBytes *copy = g_bytes_new(block, length);

	pthread_mutex_lock(&writer->lock);
	while (writer->may_wait && writer->backlog >= RECORDER_QUEUE_BYTES)
		pthread_cond_wait(&writer->changed, &writer->lock);
	g_queue_push_tail(&writer->blocks, copy);
	writer->backlog += length;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

size_t block_writer_backlog(struct block_writer *writer)
{
	return atomic_load_explicit(&writer->backlog, memory_order_relaxed);
}

bool block_writer_finish(struct block_writer *writer, GError **error)
{
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	if (writer->thread)
		g_thread_join(g_steal_pointer(&writer->thread));
	return !writer->failure || fail(error, "%s", (char *)writer->failure);
}

void block_writer_free(struct block_writer *writer)
{
	block_writer_finish(writer, NULL);
	pthread_mutex_destroy(&writer->lock);
	pthread_cond_destroy(&writer->changed);
	g_free(writer->failure);
	g_free(writer->name);
	g_free(writer);
}
