#include "import/input_parts.h"

#include <errno.h>
#include <inttypes.h>

#include "base/compare.h"

#define PART_PREFIX "events_"
#define DATED_PREFIX "eventlog"

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool is_numbered(const char *name)
{
	return g_str_has_prefix(name, PART_PREFIX) && g_ascii_isdigit(name[strlen(PART_PREFIX)]);
}

static bool is_dated(const char *name)
{
	return g_regex_match_simple("^" DATED_PREFIX "(-\\d{4}-\\d\\d-\\d\\d--[\\d-]+)?(\\.gz)?$",
				    name, 0, 0);
}

/* What the paths of all of a log's parts share; NULL if this is no part. */
static char *log_of(const char *path)
{
	const char *name = file_name(path);
	int folder = (int)(name - path);

	if (!is_numbered(name))
		return is_dated(name) ? g_strdup_printf("%.*s" DATED_PREFIX, folder, path) : NULL;
	const char *application = name + strlen(PART_PREFIX);

	application += strspn(application, "0123456789");
	if (*application != '_')
		return NULL;
	return g_strdup_printf("%.*s%.*s", folder, path, (int)strcspn(application, "."),
			       application);
}

bool input_parts_are_siblings(const char *a, const char *b)
{
	g_autofree char *left = log_of(a);
	g_autofree char *right = left ? log_of(b) : NULL;

	return right && !strcmp(left, right);
}

static uint64_t part_number(const char *path)
{
	return g_ascii_strtoull(file_name(path) + strlen(PART_PREFIX), NULL, 10);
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

/* The part that has no date is the one still being written. */
static int compare_dates(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	const char *left = file_name(a) + strlen(DATED_PREFIX),
		   *right = file_name(b) + strlen(DATED_PREFIX);

	return ORDER(*left != '-', *right != '-') ?: strcmp(left, right);
}

static bool check_dates(const struct input *input, GError **error)
{
	for (GList *part = input->parts.head; part->next; part = part->next) {
		const char *name = file_name(part->data), *next = file_name(part->next->data);
		size_t length = strcspn(name, ".");

		if (length == strcspn(next, ".") && !strncmp(name, next, length))
			return fail(
				error,
				"%s has two copies of the part %.*s\n  move one out of the folder",
				input->name, (int)length, name);
	}
	return true;
}

bool input_parts_arrange(struct input *input, GError **error)
{
	if (!is_numbered(file_name(input->parts.head->data))) {
		g_queue_sort(&input->parts, compare_dates, NULL);
		return check_dates(input, error);
	}
	g_queue_sort(&input->parts, compare_parts, NULL);
	drop_replaced_parts(input);
	return check_part_numbers(input, error);
}

static void add_parts(struct input *input, const char *path, GDir *folder,
		      bool (*is_part)(const char *name))
{
	g_dir_rewind(folder);
	for (const char *name; (name = g_dir_read_name(folder));)
		if (is_part(name))
			g_queue_push_tail(&input->parts, g_build_filename(path, name, NULL));
}

bool input_parts_list(struct input *input, const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder)
		return fail(error, "cannot read %s: %s", input->name, g_strerror(errno));
	add_parts(input, path, folder, is_numbered);
	if (!input->parts.length)
		add_parts(input, path, folder, is_dated);
	return input->parts.length || fail(error,
					   "%s is a folder, and holds no events_N_* or eventlog* "
					   "part of a rolling Spark log\n"
					   "  name a file in it, or one eventlog_v2_* folder",
					   input->name);
}
