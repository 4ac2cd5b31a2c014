/* A thread that writes a recording's header, then compresses and writes the blocks given to it. */
#pragma once

#include "record/recorder.h"

struct block_writer *block_writer_new(int fd, const struct recorder_options *options);

/* Copies the block. Waits for room in the queue only if the options allow it. */
void block_writer_add(struct block_writer *writer, const void *block, size_t length);

/* The bytes that wait for the disk. */
size_t block_writer_backlog(struct block_writer *writer);

/* Gives up for this reason, unless it has already: later blocks are discarded. */
void block_writer_fail(struct block_writer *writer, const char *reason);

/* Waits until all is written. Nothing may be added after it. */
bool block_writer_finish(struct block_writer *writer, GError **error);

void block_writer_free(struct block_writer *writer);
