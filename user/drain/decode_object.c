#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "drain/decode.h"
#include "proc/disks.h"

#define MINOR_BITS 20 /* of the kernel's own device numbers */

static char *path_of(const struct object_record *record)
{
	size_t size = MIN(record->path_size, sizeof(record->path));
	GString *path = g_string_new(NULL);
	unsigned n_components = 0;

	for (size_t at = 0; at < size; n_components++) {
		size_t length = strnlen(record->path + at, size - at);

		g_string_prepend_len(path, record->path + at, length);
		g_string_prepend_c(path, '/');
		at += length + 1;
	}
	/* What has no place in the tree, such as an epoll instance, has a bare name. */
	if (!record->is_whole && n_components == 1 && !record->device[0])
		g_string_erase(path, 0, 1);
	else if (!record->is_whole)
		g_string_prepend(path, "...");
	else if (!n_components)
		g_string_append_c(path, '/');
	return g_string_free(path, false);
}

/* An abstract name starts with a NUL, which is written as "@". */
static char *unix_name(const struct object_record *record)
{
	size_t size = MIN(record->path_size, sizeof(((struct sockaddr_un *)NULL)->sun_path));

	if (!size)
		return g_strdup_printf("socket:[%llu]", record->inode);
	if (record->path[0])
		return g_strndup(record->path, size);
	return g_strdup_printf("@%.*s", (int)size - 1, record->path + 1);
}

static char *address_of(const struct object_record *record)
{
	char text[INET6_ADDRSTRLEN] = "";
	struct in6_addr address;

	memcpy(&address, record->address, sizeof(address));
	if (record->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr32[3], text, sizeof(text));
	else
		inet_ntop(record->family, &address, text, sizeof(text));
	return g_strdup(text);
}

/* Sets the kind, and returns the name. */
static char *describe_socket(const struct object_record *record, struct object *object)
{
	bool is_internet = record->family == AF_INET || record->family == AF_INET6;

	if (record->family == AF_UNIX) {
		object->kind = OBJECT_UNIX;
		return unix_name(record);
	}
	if (!is_internet || (record->protocol != IPPROTO_TCP && record->protocol != IPPROTO_UDP))
		return g_strdup_printf("socket:[%llu]", record->inode);
	object->kind = record->protocol == IPPROTO_TCP ? OBJECT_TCP : OBJECT_UDP;
	object->port = record->port;
	return address_of(record);
}

static char *describe(const struct object_record *record, struct object *object)
{
	if (S_ISSOCK(record->mode))
		return describe_socket(record, object);
	if (!record->inode && object->device) {
		object->kind = OBJECT_DEVICE;
		return g_strdup(object->device);
	}
	if (S_ISFIFO(record->mode)) {
		object->kind = OBJECT_PIPE;
		object->device = NULL;
		return record->is_whole ? path_of(record)
					: g_strdup_printf("pipe:[%llu]", record->inode);
	}

	char *path = path_of(record);

	if (S_ISBLK(record->mode)) {
		object->kind = OBJECT_DEVICE;
		object->device = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	} else if ((S_ISREG(record->mode) || S_ISDIR(record->mode)) && path[0] != '[') {
		object->kind = OBJECT_FILE;
	} else {
		object->device = NULL;
	}
	return path;
}

void decode_object(struct decoder *decoder, const struct object_record *record)
{
	g_autofree char *device = g_strndup(record->device, K_DEVICE_SIZE);
	struct event event = {
		.type = EVENT_OBJECT,
		.object = { .id = record->id,
			    .kind = OBJECT_OTHER,
			    .device = *device ? device : NULL },
	};
	g_autofree char *name = describe(record, &event.object);

	g_autofree char *disks =
		event.object.device && record->device_number
			? disks_under(record->device_number >> MINOR_BITS,
				      record->device_number & ((1 << MINOR_BITS) - 1))
			: NULL;

	event.object.name = name;
	event.object.disks = disks;
	stream_define(&decoder->stream, &event);
}
