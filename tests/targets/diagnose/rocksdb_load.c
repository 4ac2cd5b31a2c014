/*
 * rocksdb_load LOG MODE FOLDER: "writer" calls put values in a RocksDB, and "reader" calls get one.
 *
 * flush     Flushes are limited to 1 MB a second. While planted, values come at 1.6 MB a second.
 * level-0   Writes stop at four files in level 0. While planted, those come faster than a
 *           compaction can merge them into the 100 MB below.
 * sync      Each write syncs the log.
 */
#include <rocksdb/c.h>

#include "calls.h"

#define KB 1024L
#define KEYS 1600
#define SMALL 100

static rocksdb_t *db;
static rocksdb_writeoptions_t *writing;
static rocksdb_readoptions_t *reading;
static char value[64 * KB];
static size_t planted_size = SMALL;

static void check(const char *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error);
		exit(1);
	}
}

/* Keys are scattered, so that every new file overlaps all the old ones. */
static void put(size_t size)
{
	static atomic_uint turn;
	char key[16], *error = NULL;
	int length = snprintf(key, sizeof(key), "%04u", turn++ * 617 % KEYS);

	rocksdb_put(db, writing, key, length, value, size, &error);
	check(error);
}

static void write_one(void)
{
	put(planted ? planted_size : SMALL);
}

static void read_one(void)
{
	char *error = NULL;
	size_t size;

	free(rocksdb_get(db, reading, "none", 4, &size, &error));
	check(error);
}

static void set_option(const char *name, const char *setting)
{
	char *error = NULL;

	rocksdb_set_options(db, 1, &name, &setting, &error);
	check(error);
}

int main(int argc, char **argv)
{
	rocksdb_options_t *options = rocksdb_options_create();
	char *error = NULL;

	must(argc == 4, "usage");
	bool flush = !strcmp(argv[2], "flush"), level_0 = !strcmp(argv[2], "level-0");

	open_call_log(argv[1]);
	writing = rocksdb_writeoptions_create();
	reading = rocksdb_readoptions_create();
	rocksdb_writeoptions_set_sync(writing, !flush && !level_0);
	rocksdb_options_set_create_if_missing(options, 1);
	rocksdb_options_set_compression(options, rocksdb_no_compression);
	if (level_0)
		rocksdb_options_set_arena_block_size(options, 16 * KB);
	if (flush) {
		planted_size = 40 * KB;
		rocksdb_options_set_write_buffer_size(options, 256 * KB);
		rocksdb_options_set_disable_auto_compactions(options, 1);
		rocksdb_options_set_ratelimiter(options,
						rocksdb_ratelimiter_create(1024 * KB, 100000, 10));
	}
	db = rocksdb_open(options, argv[3], &error);
	check(error);
	if (level_0) {
		planted_size = sizeof(value);
		for (int i = 0; i < KEYS; i++)
			put(sizeof(value));
		rocksdb_compact_range(db, NULL, 0, NULL, 0);
		set_option("write_buffer_size", "131072");
		set_option("max_write_buffer_number", "8");
		set_option("level0_file_num_compaction_trigger", "2");
		set_option("level0_slowdown_writes_trigger", "4");
		set_option("level0_stop_writes_trigger", "4");
	}
	offer("writer", level_0 ? 100 : 40, write_one);
	offer("reader", 50, read_one);
	return follow_cues();
}
