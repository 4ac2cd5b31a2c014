#include "import/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "import/codec.h"

static struct input *input_new(const char *name, notice_fn *notice)
{
	struct input *input = g_new0(struct input, 1);

	input->name = text_printable(name);
	input->title = g_strdup(input->name);
	input->line = 1;
	input->notice = notice;
	input->parts = (struct input_parts){ .name = input->title, .notice = notice };
	input->bytes = g_byte_array_sized_new(1);
	return input;
}

static void close_file(struct input *input)
{
	g_clear_pointer(&input->codec, codec_free);
	g_clear_pointer(&input->file, fclose);
}

void input_free(struct input *input)
{
	close_file(input);
	g_queue_clear_full(&input->parts.paths, g_free);
	g_byte_array_unref(input->bytes);
	g_free(input->name);
	g_free(input->title);
	g_free(input);
}

void input_notice(const struct input *input, const char *format, ...)
{
	g_autoptr(GString) message = g_string_new(input->name);
	va_list arguments;

	g_string_append(message, ": ");
	va_start(arguments, format);
	g_string_append_vprintf(message, format, arguments);
	va_end(arguments);
	input->notice(message->str);
}

bool input_check_room(const struct input *input, uint64_t values, GError **error)
{
	if (input->values_kept + values <= FREE_VALUES + input->file_bytes * VALUES_A_FILE_BYTE)
		return true;
	return fail(error,
		    "%s passes the limit of %d values, and %d more for each byte of the file\n"
		    "  if you trust it and have the memory, unpack it first",
		    input->name, FREE_VALUES, VALUES_A_FILE_BYTE);
}

static bool open_next_part(struct input *input, GError **error)
{
	g_autofree char *path = g_queue_pop_head(&input->parts.paths);

	close_file(input);
	g_free(input->name);
	input->name = text_printable(path);
	input->line = 1;
	input->file = fopen(path, "re");
	if (!input->file)
		return fail(error, "cannot read %s: %s", input->name, g_strerror(errno));
	input->codec = codec_new(input->file);
	return true;
}

static void take_siblings(struct input *input, const char *path, GQueue *paths)
{
	for (guint left = paths->length; left; left--) {
		char *other = g_queue_pop_head(paths);

		if (input_parts_are_siblings(path, other))
			g_queue_push_tail(&input->parts.paths, g_strdup(other));
		else
			g_queue_push_tail(paths, other);
	}
}

struct input *input_open_next(GQueue *paths, notice_fn *notice, GError **error)
{
	const char *path = g_queue_pop_head(paths);
	g_autoptr(Input) input = input_new(path, notice);
	bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);

	if (is_folder && !input_parts_list(&input->parts, path, error))
		return NULL;
	if (!is_folder)
		g_queue_push_tail(&input->parts.paths, g_strdup(path));
	if (!is_folder && input_parts_are_siblings(path, path))
		take_siblings(input, path, paths);
	if ((is_folder || input->parts.paths.length > 1) &&
	    !input_parts_arrange(&input->parts, error))
		return NULL;
	return open_next_part(input, error) ? g_steal_pointer(&input) : NULL;
}

struct input *input_open(const char *path, notice_fn *notice, GError **error)
{
	GQueue paths = G_QUEUE_INIT;

	g_queue_push_tail(&paths, (char *)path);
	return input_open_next(&paths, notice, error);
}

struct input *input_from_file(FILE *file, const char *name, notice_fn *notice)
{
	struct input *input = input_new(name, notice);

	input->file = file;
	input->codec = codec_new(file);
	return input;
}

static bool read_more(struct input *input, GError **error)
{
	g_byte_array_remove_range(input->bytes, 0, input->consumed);
	input->consumed = 0;
	guint had = input->bytes->len;
	uint64_t had_read = codec_file_bytes(input->codec);

	if (!codec_read(input->codec, input->bytes, error)) {
		g_prefix_error(error, "cannot read %s: ", input->name);
		return false;
	}
	input->file_bytes += codec_file_bytes(input->codec) - had_read;
	if (input->bytes->len > had)
		return true;
	if (codec_was_cut(input->codec))
		input_notice(input, "the compressed data is cut off after line %" PRIu64,
			     input->line - 1);
	input->ended = !input->parts.paths.length;
	return input->ended || open_next_part(input, error);
}

bool input_want(struct input *input, size_t size, GError **error)
{
	while (input_available(input) < size && !input->ended)
		if (!read_more(input, error))
			return false;
	return true;
}
