/* The bytes as a recording's file, and as one block's records, where no checksum is in the way. */
#include <sys/mman.h>
#include <unistd.h>

#include "decoder.h"
#include "record/encode.h"

/* Encoding reads all that an event points to. */
static void touch(const struct event *event)
{
	static uint8_t record[MAX_RECORD_BYTES];

	g_assert(event->time >= 0 && event->time <= RECORDING_MAX_TIME);
	record_encode(record, event, 0);
}

static void read_as_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("recording", 0);

	if (pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();

	g_autoptr(Recording) recording = recording_open_fd(fd, "fuzz", NULL);

	for (struct event *event; recording && (event = recording_next(recording, NULL));)
		touch(event);
}

static void read_as_block(const uint8_t *data, size_t size)
{
	g_autoptr(Decoder) decoder = decoder_map();
	struct record_cursor block = { data, data + size, false };

	for (enum record_decoded result;
	     (result = record_decode(decoder, &block)) <= DECODED_UNKNOWN;) {
		if (result == DECODED_EVENT)
			touch(&decoder->event);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (recording_has_magic(data, size))
		read_as_file(data, size);
	else
		read_as_block(data, size);
	return 0;
}
