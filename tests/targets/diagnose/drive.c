/*
 * drive IMAGE MOUNT LANES: shows IMAGE as a file at MOUNT, through FUSE, for a loop device to make
 * a drive of. It serves LANES calls at once. Each line of input, "MILLISECONDS MB_A_SECOND", sets
 * what a call takes from then on, and is repeated once that is in force.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "../stage.h"

#define LARGEST (1 << 20)

static int channel, image;
static atomic_long delay, rate;

static void reply(const struct fuse_in_header *call, int error, const void *body, size_t size)
{
	struct fuse_out_header head = { sizeof(head) + size, -error, call->unique };

	if (writev(channel, (struct iovec[]){ { &head, sizeof(head) }, { (void *)body, size } },
		   2) < 0)
		must(errno == ENOENT || errno == ENODEV, "reply");
}

static void take_time(long bytes)
{
	long megabytes = rate;

	if (delay || megabytes)
		nap(delay * MS + (megabytes ? bytes * 1000 / megabytes : 0));
}

static void answer(const struct fuse_in_header *call, char *buffer)
{
	const struct fuse_read_in *reading = (const void *)(call + 1);
	const struct fuse_write_in *writing = (const void *)(call + 1);

	if (call->opcode == FUSE_INIT) {
		struct fuse_init_out ours = {
			.major = FUSE_KERNEL_VERSION,
			.minor = FUSE_KERNEL_MINOR_VERSION,
			.flags =
				FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_ASYNC_DIO | FUSE_MAX_PAGES,
			.max_background = 256,
			.congestion_threshold = 256,
			.max_write = LARGEST,
			.max_pages = LARGEST / 4096,
		};

		reply(call, 0, &ours, sizeof(ours));
	} else if (call->opcode == FUSE_GETATTR) {
		struct fuse_attr_out file = {
			.attr_valid = 3600,
			.attr = { .ino = 1,
				  .size = lseek(image, 0, SEEK_END),
				  .mode = S_IFREG | 0600,
				  .nlink = 1 },
		};

		reply(call, 0, &file, sizeof(file));
	} else if (call->opcode == FUSE_OPEN) {
		struct fuse_open_out how = { .open_flags = FOPEN_DIRECT_IO |
							   1 << 6 /* parallel writes */ };

		reply(call, 0, &how, sizeof(how));
	} else if (call->opcode == FUSE_READ) {
		take_time(reading->size);
		reply(call, 0, buffer, pread(image, buffer, reading->size, reading->offset));
	} else if (call->opcode == FUSE_WRITE) {
		struct fuse_write_out done = { .size = pwrite(image, writing + 1, writing->size,
							      writing->offset) };

		take_time(writing->size);
		reply(call, 0, &done, sizeof(done));
	} else if (call->opcode != FUSE_FORGET && call->opcode != FUSE_INTERRUPT) {
		reply(call, ENOSYS, NULL, 0);
	}
}

static void *serve(void *unused)
{
	char *in = malloc(LARGEST + 4096), *out = malloc(LARGEST);

	must(in && out, "malloc");
	while (read(channel, in, LARGEST + 4096) > 0 || errno == EINTR || errno == ENOENT)
		answer((void *)in, out);
	free(in);
	free(out);
	return unused;
}

int main(int argc, char **argv)
{
	char options[96], line[64] = "ready\n", *rest;

	must(argc == 4, "usage");
	image = open(argv[1], O_RDWR);
	channel = open("/dev/fuse", O_RDWR);
	must(image >= 0 && channel >= 0, "open");
	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", channel);
	must(!mount("drive", argv[2], "fuse", 0, options), "mount");
	for (long lanes = strtol(argv[3], NULL, 10); lanes--;)
		spawn("lane", serve, NULL);
	do {
		delay = strtol(line, &rest, 10);
		rate = strtol(rest, NULL, 10);
		fputs(line, stdout);
		fflush(stdout);
	} while (fgets(line, sizeof(line), stdin));
	_exit(0);
}
