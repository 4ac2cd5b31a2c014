/* Loads that run while a stall is planted, in a neighbour or in the daemon itself. */
#pragma once

#include <fcntl.h>

#include "cues.h"

#define MB (1 << 20)

static inline void *block_of(size_t size)
{
	void *block = aligned_alloc(4096, size);

	must(block != NULL, "aligned_alloc");
	return memset(block, 1, size);
}

/* A file of its own, with its blocks in place, so that writing to it changes no metadata. */
static inline int scratch_file(const char *folder, const char *name, int megabytes, int flags)
{
	static atomic_int count;
	char path[512];
	void *block = block_of(MB);

	snprintf(path, sizeof(path), "%s/%s.%d", folder, name, count++);

	int file = open(path, O_RDWR | O_CREAT | flags, 0600);

	while (megabytes--)
		must(write(file, block, MB) == MB, path);
	must(!fsync(file), path);
	free(block);
	return file;
}

static inline void *write_directly(void *folder)
{
	int file = scratch_file(folder, "flood", 1, O_DIRECT);
	void *block = block_of(MB);

	for (;;) {
		nap_until_planted();
		must(pwrite(file, block, MB, 0) == MB, "pwrite");
	}
	return NULL;
}

static inline void start_flood(char *folder)
{
	for (int i = 0; i < 16; i++)
		spawn("flooder", write_directly, folder);
}
