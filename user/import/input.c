#include "import/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/text.h"
#include "import/codec.h"

#define PART_PREFIX "events_"

static struct input *input_new(const char *name, notice_fn *notice)
{
	struct input *input = g_new0(struct input, 1);

	input->name = text_printable(name);
	input->title = g_strdup(input->name);
	input->line = 1;
	input->notice = notice;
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
	g_queue_clear_full(&input->parts, g_free);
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

static bool open_next_part(struct input *input, GError **error)
{
	g_autofree char *path = g_queue_pop_head(&input->parts);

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

static uint64_t part_number(const char *path)
{
	return g_ascii_strtoull(strrchr(path, '/') + 1 + strlen(PART_PREFIX), NULL, 10);
}

/* Of two parts with one number, the compacted one comes first. */
static int compare_parts(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return ORDER(part_number(a), part_number(b)) ?: -strcmp(a, b);
}

/* A compacted part stands for all those up to its number, which Spark may not have deleted yet. */
static void drop_replaced_parts(struct input *input)
{
	g_autofree char *compacted = NULL;

	for (GList *part = input->parts.head; part; part = part->next) {
		if (g_str_has_suffix(part->data, ".compact")) {
			g_free(compacted);
			compacted = g_strdup(part->data);
		}
	}
	if (!compacted)
		return;
	while (input->parts.length &&
	       part_number(input->parts.head->data) <= part_number(compacted))
		g_free(g_queue_pop_head(&input->parts));
	input_notice(input, "parts up to %" PRIu64 " were compacted, which removes finished jobs",
		     part_number(compacted));
	g_queue_push_head(&input->parts, g_steal_pointer(&compacted));
}

static bool check_part_numbers(const struct input *input, GError **error)
{
	const char *first = input->parts.head->data;
	uint64_t expected = g_str_has_suffix(first, ".compact") ? part_number(first) : 1;

	for (GList *part = input->parts.head; part; part = part->next) {
		uint64_t number = part_number(part->data);

		if (number < expected && part->prev)
			return fail(error,
				    "%s has two parts with the number %" PRIu64 "\n"
				    "  move the copy out of the folder",
				    input->name, number);
		if (number > expected)
			input_notice(input, "part %" PRIu64 " is missing, and its events with it",
				     expected);
		expected = number + 1;
	}
	return true;
}

static bool list_parts(struct input *input, const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder)
		return fail(error, "cannot read %s: %s", input->name, g_strerror(errno));
	for (const char *name; (name = g_dir_read_name(folder));)
		if (g_str_has_prefix(name, PART_PREFIX) &&
		    g_ascii_isdigit(name[strlen(PART_PREFIX)]))
			g_queue_push_tail(&input->parts, g_build_filename(path, name, NULL));
	if (!input->parts.length)
		return fail(error,
			    "%s is a folder, and holds no events_N_* part of a rolling Spark log\n"
			    "  name a file in it, or one eventlog_v2_* folder",
			    input->name);
	g_queue_sort(&input->parts, compare_parts, NULL);
	drop_replaced_parts(input);
	return check_part_numbers(input, error);
}

struct input *input_open(const char *path, notice_fn *notice, GError **error)
{
	g_autoptr(Input) input = input_new(path, notice);

	if (!g_file_test(path, G_FILE_TEST_IS_DIR))
		g_queue_push_tail(&input->parts, g_strdup(path));
	else if (!list_parts(input, path, error))
		return NULL;
	return open_next_part(input, error) ? g_steal_pointer(&input) : NULL;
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

	if (!codec_read(input->codec, input->bytes, error)) {
		g_prefix_error(error, "cannot read %s: ", input->name);
		return false;
	}
	if (input->bytes->len > had)
		return true;
	if (codec_was_cut(input->codec))
		input_notice(input, "the compressed data is cut off after line %" PRIu64,
			     input->line - 1);
	input->ended = !input->parts.length;
	return input->ended || open_next_part(input, error);
}

bool input_want(struct input *input, size_t size, GError **error)
{
	while (input_available(input) < size && !input->ended)
		if (!read_more(input, error))
			return false;
	return true;
}
