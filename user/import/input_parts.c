#include "import/input_parts.h"

#include <errno.h>
#include <inttypes.h>

#include "base/compare.h"

#define PART_PREFIX "events_"
#define MARKER_PREFIX "appstatus_" /* an empty file beside the parts */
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

static bool is_marker(const char *name)
{
	return g_str_has_prefix(name, MARKER_PREFIX);
}

/* What the names of all of a log's files share; NULL if this is none. */
static char *log_name(const char *name)
{
	if (!is_numbered(name) && !is_marker(name))
		return is_dated(name) ? g_strdup(DATED_PREFIX) : NULL;
	const char *application = strchr(name, '_');

	if (is_numbered(name))
		application += 1 + strspn(application + 1, "0123456789");
	return *application == '_' ? g_strndup(application, strcspn(application, ".")) : NULL;
}

static char *log_of(const char *path)
{
	g_autofree char *name = log_name(file_name(path));
	g_autofree char *whole = name ? g_canonicalize_filename(path, NULL) : NULL;

	return name ? g_strdup_printf("%.*s%s", (int)(file_name(whole) - whole), whole, name)
		    : NULL;
}

bool input_parts_are_siblings(const char *a, const char *b)
{
	g_autofree char *left = log_of(a);
	g_autofree char *right = left ? log_of(b) : NULL;

	return right && !strcmp(left, right);
}

static void tell(const struct input_parts *parts, const char *which, uint64_t number,
		 const char *fate)
{
	g_autofree char *message =
		g_strdup_printf("%s: %s %" PRIu64 " %s", parts->name, which, number, fate);

	parts->notice(message);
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
static void drop_replaced_parts(struct input_parts *parts)
{
	g_autofree char *compacted = NULL;

	for (GList *part = parts->paths.head; part; part = part->next) {
		if (g_str_has_suffix(part->data, ".compact")) {
			g_free(compacted);
			compacted = g_strdup(part->data);
		}
	}
	if (!compacted)
		return;
	while (parts->paths.length &&
	       part_number(parts->paths.head->data) <= part_number(compacted))
		g_free(g_queue_pop_head(&parts->paths));
	tell(parts, "parts up to", part_number(compacted),
	     "were compacted, which removes finished jobs");
	g_queue_push_head(&parts->paths, g_steal_pointer(&compacted));
}

static bool check_part_numbers(const struct input_parts *parts, GError **error)
{
	const char *first = parts->paths.head->data;
	uint64_t expected = g_str_has_suffix(first, ".compact") ? part_number(first) : 1;

	for (GList *part = parts->paths.head; part; part = part->next) {
		uint64_t number = part_number(part->data);

		if (number < expected && part->prev)
			return fail(error,
				    "%s has two parts with the number %" PRIu64 "\n"
				    "  move the copy out of the folder",
				    parts->name, number);
		if (number > expected)
			tell(parts, "part", expected, "is missing, and its events with it");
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

static bool check_dates(const struct input_parts *parts, GError **error)
{
	for (GList *part = parts->paths.head; part->next; part = part->next) {
		const char *name = file_name(part->data), *next = file_name(part->next->data);
		size_t length = strcspn(name, ".");

		if (length == strcspn(next, ".") && !strncmp(name, next, length))
			return fail(
				error,
				"%s has two copies of the part %.*s\n  move one out of the folder",
				parts->name, (int)length, name);
	}
	return true;
}

static void drop_markers(GQueue *paths)
{
	for (guint left = paths->length; left && paths->length > 1; left--) {
		char *path = g_queue_pop_head(paths);

		if (is_marker(file_name(path)))
			g_free(path);
		else
			g_queue_push_tail(paths, path);
	}
}

bool input_parts_arrange(struct input_parts *parts, GError **error)
{
	drop_markers(&parts->paths);
	if (!is_numbered(file_name(parts->paths.head->data))) {
		g_queue_sort(&parts->paths, compare_dates, NULL);
		return check_dates(parts, error);
	}
	g_queue_sort(&parts->paths, compare_parts, NULL);
	drop_replaced_parts(parts);
	return check_part_numbers(parts, error);
}

static void add_parts(struct input_parts *parts, const char *path, GDir *folder,
		      bool (*is_part)(const char *name))
{
	g_dir_rewind(folder);
	for (const char *name; (name = g_dir_read_name(folder));)
		if (is_part(name))
			g_queue_push_tail(&parts->paths, g_build_filename(path, name, NULL));
}

bool input_parts_list(struct input_parts *parts, const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder)
		return fail(error, "cannot read %s: %s", parts->name, g_strerror(errno));
	add_parts(parts, path, folder, is_numbered);
	if (!parts->paths.length)
		add_parts(parts, path, folder, is_dated);
	return parts->paths.length || fail(error,
					   "%s is a folder, and holds no events_N_* or eventlog* "
					   "part of a rolling Spark log\n"
					   "  name a file in it, or one eventlog_v2_* folder",
					   parts->name);
}
