#include "cli/incident_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notices.h"
#include "base/queue.h"
#include "capture/command.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "watch/rotation.h"

#define STEM_PATTERN "^\\d{8}T\\d{6}\\.\\d{3}Z(?=\\.(wspan|html|json)$)"
#define LOOK_PATTERN "^\\.look-\\d+\\.(recording|page)$"
#define MOST_ROOM_FOR_LOOK (128 << 20)
#define MAX_NOTE_BYTES (1 << 20)
#define MAX_JOBS 1024
#define CLOSE_PATIENCE (5 * SECOND)

static const char *const endings[] = { "wspan", "html", "json" };

struct incident_files {
	char *dir;
	int folder;
	uint64_t max_bytes;
	_Atomic uint64_t bytes;
	struct notices *notices;
	GTree *worst; /* by stem, and so by time: the nanos_t of each one's slowest request */
	struct queue *jobs;
};

struct folder_job {
	char *stem, *note; /* NULL to discard the look's files */
	struct incident_entry entry;
};

char *incident_files_stem(nanos_t start)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(start / SECOND);
	g_autofree char *seconds = g_date_time_format(time, "%Y%m%dT%H%M%S");

	return g_strdup_printf("%s.%03dZ", seconds, (int)(start % SECOND / MILLISECOND));
}

static char *name_of(const char *stem, enum incident_file which)
{
	return g_strconcat(stem, ".", endings[which], NULL);
}

static char *look_name(pid_t looker, enum incident_file which)
{
	return g_strdup_printf(".look-%d.%s", looker,
			       which == INCIDENT_PAGE ? "page" : "recording");
}

char *incident_files_path(const char *dir, const char *stem, enum incident_file which)
{
	g_autofree char *name = name_of(stem, which);

	return g_build_filename(dir, name, NULL);
}

char *incident_files_look_path(const char *dir, pid_t looker, enum incident_file which)
{
	g_autofree char *name = look_name(looker, which);

	return g_build_filename(dir, name, NULL);
}

uint64_t incident_files_room_for_look(uint64_t max_bytes)
{
	return MIN(max_bytes / 4, MOST_ROOM_FOR_LOOK);
}

uint64_t incident_files_bytes(const struct incident_files *files)
{
	return files->bytes;
}

static uint64_t size_of(const struct incident_files *files, const char *stem)
{
	uint64_t size = 0;

	for (enum incident_file which = 0; which < N_INCIDENT_FILES; which++) {
		g_autofree char *name = name_of(stem, which);
		struct stat status;

		if (!fstatat(files->folder, name, &status, AT_SYMLINK_NOFOLLOW))
			size += MAX(status.st_size, status.st_blocks * 512);
	}
	return size;
}

static void remove_incident(struct incident_files *files, const char *stem)
{
	for (enum incident_file which = 0; which < N_INCIDENT_FILES; which++) {
		g_autofree char *name = name_of(stem, which);

		unlinkat(files->folder, name, 0);
	}
	g_tree_remove(files->worst, stem);
}

/* Sizes are read anew, since people remove files too. */
static void rotate(struct incident_files *files)
{
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct kept_incident));
	uint64_t bytes = 0;

	for (GTreeNode *node = g_tree_node_first(files->worst); node; node = g_tree_node_next(node))
		g_array_append_vals(
			all,
			&(struct kept_incident){ g_tree_node_key(node),
						 size_of(files, g_tree_node_key(node)),
						 GPOINTER_TO_SIZE(g_tree_node_value(node)), false },
			1);
	rotation_choose(all, files->max_bytes - incident_files_room_for_look(files->max_bytes),
			MAX_INCIDENTS_KEPT);
	array_each(const struct kept_incident, incident, all) {
		bool is_newest =
			incident == &g_array_index(all, struct kept_incident, all->len - 1);

		if (incident->is_kept && incident->bytes)
			bytes += incident->bytes;
		else
			remove_incident(files, incident->name);
		if (is_newest && !incident->is_kept)
			notice_once(files->notices,
				    "an incident's files do not fit in %s\n  raise --max-disk",
				    files->dir);
	}
	files->bytes = bytes;
}

static void write_note(struct incident_files *files, const struct folder_job *job)
{
	g_autofree char *path = incident_files_path(files->dir, job->stem, INCIDENT_NOTE);
	g_autoptr(GError) error = NULL;
	g_autoptr(OutputFile) file = output_file_open(path, false, &error);

	if (file)
		fprintf(file->stream, "%s\n", job->note);
	if (!file || !output_file_finish(file, true, &error))
		notice(error->message);
}

static void free_job(void *data, void *context G_GNUC_UNUSED)
{
	struct folder_job *job = data;

	if (job->entry.then)
		job->entry.then(job->entry.data);
	g_free(job->stem);
	g_free(job->note);
	g_free(job);
}

static void do_job(void *data, void *context)
{
	struct incident_files *files = context;
	const struct folder_job *job = data;

	for (enum incident_file which = 0; job->entry.looker && which < INCIDENT_NOTE; which++) {
		g_autofree char *from = look_name(job->entry.looker, which);
		g_autofree char *to = job->stem ? name_of(job->stem, which) : NULL;

		if (!to)
			unlinkat(files->folder, from, 0);
		else if (renameat(files->folder, from, files->folder, to) && errno != ENOENT)
			noticef("cannot keep %s in %s: %s", to, files->dir, g_strerror(errno));
	}
	if (job->stem) {
		write_note(files, job);
		g_tree_insert(files->worst, g_strdup(job->stem),
			      GSIZE_TO_POINTER(job->entry.worst));
		rotate(files);
	}
	free_job(data, NULL);
}

void incident_files_keep(struct incident_files *files, const struct incident_entry *entry)
{
	struct folder_job job = { g_strdup(entry->stem), g_strdup(entry->note), *entry };

	queue_push(files->jobs, g_memdup2(&job, sizeof(job)), 1, QUEUE_REFUSE);
}

void incident_files_discard_look(struct incident_files *files, pid_t looker)
{
	incident_files_keep(files, &(struct incident_entry){ .looker = looker });
}

static nanos_t read_worst(const struct incident_files *files, const char *stem)
{
	g_autofree char *name = name_of(stem, INCIDENT_NOTE);
	int fd = openat(files->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	g_autofree char *text = g_malloc(MAX_NOTE_BYTES);
	ssize_t size = fd < 0 ? -1 : read(fd, text, MAX_NOTE_BYTES);
	json_auto_t *note = size > 0 ? json_loadb(text, size, 0, NULL) : NULL;

	if (fd >= 0)
		close(fd);
	return MAX(0, json_integer_value(json_object_get(note, "worst_ns")));
}

/* What earlier runs have left counts too. */
static void scan_folder(struct incident_files *files)
{
	g_autoptr(GRegex) stems = g_regex_new(STEM_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) looks = g_regex_new(LOOK_PATTERN, G_REGEX_RAW, 0, NULL);
	struct dirent **entries;
	int count = scandirat(files->folder, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; free(entries[i++])) {
		g_autoptr(GMatchInfo) match = NULL;

		if (g_regex_match(looks, entries[i]->d_name, 0, NULL))
			unlinkat(files->folder, entries[i]->d_name, 0);
		if (!g_regex_match(stems, entries[i]->d_name, 0, &match))
			continue;

		char *stem = g_match_info_fetch(match, 0);

		g_tree_insert(files->worst, stem, GSIZE_TO_POINTER(read_worst(files, stem)));
	}
	if (count >= 0)
		free(entries);
}

/* -1 on failure. Like the files, a folder that we make goes to whoever called sudo. */
static int open_folder(const char *dir, GError **error)
{
	g_autofree char *path = g_strdup(dir), *parent = NULL;
	struct output_place place = { .folder = -1 };
	uid_t uid;
	gid_t gid;
	int fd = -1;

	for (size_t n = strlen(path); n > 1 && path[n - 1] == '/';)
		path[--n] = '\0';
	parent = g_path_get_dirname(path);
	if (!g_file_test(parent, G_FILE_TEST_EXISTS) && (fd = open_folder(parent, NULL)) >= 0)
		close(fd);
	fd = -1;
	if (output_path_resolve(path, &place, error)) {
		bool is_new = !mkdirat(place.folder, place.name, 0700);
		int cause = is_new || errno == EEXIST ? 0 : errno;

		fd = openat(place.folder, place.name,
			    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			(void)fail(error,
				   "cannot keep incidents in %s: %s\n  give --dir a folder that "
				   "can be written to",
				   dir, g_strerror(cause ?: errno));
		else if (is_new && sudo_caller(&uid, &gid) && fchown(fd, uid, gid))
			noticef("%s stays root's: %s", dir, g_strerror(errno));
	}
	output_place_clear(&place);
	return fd;
}

static void free_files(void *data)
{
	struct incident_files *files = data;

	close(files->folder);
	g_tree_unref(files->worst);
	notices_free(files->notices);
	g_free(files->dir);
	g_free(files);
}

static int by_name(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

struct incident_files *incident_files_open(const char *dir, uint64_t max_bytes, GError **error)
{
	int folder = open_folder(dir, error);

	if (folder < 0)
		return NULL;
	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close(folder);
		(void)fail(error,
			   "another waitspan keeps its incidents in %s\n  give each a --dir of its "
			   "own",
			   dir);
		return NULL;
	}

	struct incident_files *files = g_new(struct incident_files, 1);

	*files = (struct incident_files){ g_strdup(dir), folder, max_bytes,
					  .notices = notices_new(notice),
					  .worst = g_tree_new_full(by_name, NULL, g_free, NULL) };
	scan_folder(files);
	rotate(files);
	files->jobs = queue_new(&(struct queue_options){
		.limit = MAX_JOBS,
		.drop = free_job,
		.consume = do_job,
		.thread_name = "waitspan-files",
		.context = files,
		.free_context = free_files,
	});
	return files;
}

void incident_files_close(struct incident_files *files)
{
	queue_finish(files->jobs, clock_now() + CLOSE_PATIENCE);
	queue_free(files->jobs);
}
