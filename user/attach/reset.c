/* Puts the BPF maps back as they were when loaded, which spares the verifier a second pass. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "attach/kernel.h"
#include "waitspan.skel.h"

static int skip_record(void *context G_GNUC_UNUSED, void *data G_GNUC_UNUSED,
		       size_t size G_GNUC_UNUSED)
{
	return 0;
}

static bool empty_ring(int fd)
{
	struct ring_buffer *ring = ring_buffer__new(fd, skip_record, NULL, NULL);
	bool is_emptied = ring && ring_buffer__consume(ring) >= 0;

	ring_buffer__free(ring);
	return is_emptied;
}

static bool zero_array(int fd, uint32_t count, const void *zeros)
{
	for (uint32_t i = 0; i < count; i++)
		if (bpf_map_update_elem(fd, &i, zeros, BPF_ANY))
			return false;
	return true;
}

/* A kind of map that is not listed fails, and the object is then loaded anew. */
static bool reset_map(const struct waitspan_bpf *object, const struct bpf_map *map)
{
	int fd = bpf_map__fd(map);
	size_t n_copies =
		bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ? libbpf_num_possible_cpus() : 1;
	g_autofree void *room =
		g_malloc0_n(n_copies, bpf_map__key_size(map) + bpf_map__value_size(map) + 8);

	switch (bpf_map__type(map)) {
	case BPF_MAP_TYPE_RINGBUF:
		return empty_ring(fd);
	case BPF_MAP_TYPE_ARRAY:
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return zero_array(fd,
				  map == object->maps.threads ? MIN(object->bss->n_slots_used,
								    bpf_map__max_entries(map))
							      : bpf_map__max_entries(map),
				  room);
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
		while (!bpf_map_get_next_key(fd, NULL, room) && !bpf_map_delete_elem(fd, room))
			continue;
		return errno == ENOENT;
	case BPF_MAP_TYPE_QUEUE:
		while (!bpf_map_lookup_and_delete_elem(fd, NULL, room))
			continue;
		return errno == ENOENT;
	default:
		return false;
	}
}

bool kernel_reset(struct kernel *kernel)
{
	struct waitspan_bpf *object = kernel->object;
	struct bpf_map *map;

	/* Rules and ops are written as their probes go in, and `.data` as the hooks do. */
	G_STATIC_ASSERT(sizeof(*object->data) == sizeof(object->data->hooked_at));
	bpf_object__for_each_map(map, object->obj) if (!bpf_map__is_internal(map) &&
						       map != object->maps.rules &&
						       map != object->maps.ops &&
						       !reset_map(object, map)) return false;
	/* The skeleton's structure leaves out static variables. */
	memset(object->bss, 0, bpf_map__value_size(object->maps.bss));
	object->data->hooked_at = UINT64_MAX;
	return true;
}
