/* neighbour flood|dirty|push FOLDER, scan DEVICE, or spin: does that while planted. */
#include "floods.h"

static bool pushes;

/* New blocks each time, which a journal has to write before it commits. */
static void *dirty(void *folder)
{
	int file = scratch_file(folder, "dirt", 0, 0);
	void *block = block_of(8 * MB);

	for (;;) {
		nap_until_planted();
		must(write(file, block, 8 * MB) == 8 * MB, "write");
		if (pushes)
			sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
		nap(200 * MS);
	}
	return NULL;
}

static void *scan(void *device)
{
	int file = open(device, O_RDONLY | O_DIRECT);
	void *block = block_of(MB);

	for (;;) {
		nap_until_planted();
		must(pread(file, block, MB, 0) == MB, "pread");
	}
	return NULL;
}

static void *compute(void *unused)
{
	for (;;) {
		nap_until_planted();
		burn(MS);
	}
	return unused;
}

int main(int argc, char **argv)
{
	must(argc >= 2, "usage");
	pushes = !strcmp(argv[1], "push");
	if (!strcmp(argv[1], "flood"))
		start_flood(argv[2]);
	else if (!strcmp(argv[1], "scan"))
		for (int i = 0; i < 16; i++)
			spawn("scanner", scan, argv[2]);
	else
		spawn("worker", strcmp(argv[1], "spin") ? dirty : compute, argv[2]);
	return follow_cues();
}
