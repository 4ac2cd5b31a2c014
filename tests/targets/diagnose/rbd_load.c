/*
 * rbd_load LOG CONF POOL PREFIX: "writer" calls write to a new block device image; while planted,
 * to one with journaling. In Python, the interpreter's lock would be on each write's path.
 */
#include <rbd/librbd.h>

#include "calls.h"

static rbd_image_t plain, journaled;
static const char block[4096] = "data";

static void write_to(rbd_image_t image)
{
	rbd_completion_t done;

	must(!rbd_aio_create_completion(NULL, NULL, &done), "rbd_aio_create_completion");
	must(!rbd_aio_write(image, 0, sizeof(block), block, done), "rbd_aio_write");
	rbd_aio_wait_for_complete(done);
	must(rbd_aio_get_return_value(done) >= 0, "a write");
	rbd_aio_release(done);
}

static void write_one(void)
{
	write_to(planted ? journaled : plain);
}

static rbd_image_t new_image(rados_ioctx_t pool, const char *prefix, uint64_t features)
{
	rbd_image_t image;
	char name[128];
	int order = 0;

	snprintf(name, sizeof(name), "%s-%lu", prefix, features);
	features |= RBD_FEATURE_LAYERING | RBD_FEATURE_EXCLUSIVE_LOCK;
	must(!rbd_create2(pool, name, 4 << 20, features, &order), "rbd_create2");
	must(!rbd_open(pool, name, &image, NULL), "rbd_open");
	/* The first write also takes the image's lock. */
	write_to(image);
	return image;
}

int main(int argc, char **argv)
{
	rados_t cluster;
	rados_ioctx_t pool;

	must(argc == 5, "usage");
	open_call_log(argv[1]);
	must(!rados_create(&cluster, NULL) && !rados_conf_read_file(cluster, argv[2]), argv[2]);
	must(!rados_conf_set(cluster, "rbd_cache", "false"), "rbd_cache");
	must(!rados_connect(cluster) && !rados_ioctx_create(cluster, argv[3], &pool), argv[3]);
	plain = new_image(pool, argv[4], 0);
	journaled = new_image(pool, argv[4], RBD_FEATURE_JOURNALING);
	offer("writer", 20, write_one);
	return follow_cues();
}
