#include "drain/decode.h"

/* What an EVENT_DISK points into. */
struct held_disk {
	char name[K_DEVICE_SIZE + 1], user_names[K_DISK_USERS][K_COMM_SIZE + 1];
	struct disk_user users[K_DISK_USERS];
};

/* CPUs write the record without a lock, so none of its numbers is trusted. */
static nanos_t amount(uint64_t time)
{
	return CLAMP((nanos_t)time, 0, MAX_AMOUNT);
}

void decode_disk(struct decoder *decoder, const struct disk_record *record)
{
	struct held_disk *held = g_new0(struct held_disk, 1);
	struct event event = { .time = record->head.time, .type = EVENT_DISK };
	uint8_t n_users = 0;

	for (; n_users < K_DISK_USERS && record->users[n_users].requests; n_users++) {
		const struct io_owner *owner = &record->users[n_users].owner;

		held->users[n_users] = (struct disk_user){
			.pid = owner->pid,
			.cgroup = owner->cgroup < MAX_OBJECTS ? owner->cgroup : 0,
			.name = memcpy(held->user_names[n_users], owner->name, K_COMM_SIZE),
			.by_journal = owner->by_journal,
			.bytes = record->users[n_users].bytes,
			.requests = record->users[n_users].requests,
		};
	}
	event.disk = (struct disk_event){
		.length = record->start ? amount(record->head.time - record->start) : 0,
		.busy = amount(record->busy),
		.latency = amount(record->latency),
		.solo_latency = amount(record->solo_latency),
		.bytes = record->bytes,
		.bytes_waiting = record->bytes_waiting,
		.requests = record->requests,
		.n_users = n_users,
		.name = memcpy(held->name, record->name, K_DEVICE_SIZE),
		.users = held->users,
	};
	reorder_push(&decoder->stream.order, &event, held, g_free);
}
