#include "model/disks.h"

#include "base/each.h"
#include "base/vector.h"
#include "model/history.h"

/* Of a long wait, the latest reports say enough. */
#define MAX_REPORTS_SUMMED 2048
/* A request is reported when it or a later one completes. */
#define REPORT_DELAY (10 * MILLISECOND)

struct disk_report {
	nanos_t end;
	struct disk_event disk; /* its names are interned */
	struct disk_user users[MAX_DISK_USERS];
	const char *cgroups[MAX_DISK_USERS];
};

struct disk_history {
	HISTORY(struct disk_report) reports;
};

static void drop_oldest(struct disk_history *history, uint32_t count)
{
	for (const struct disk_report *report = history->reports.data;
	     report < history->reports.data + count; report++) {
		name_unref(report->disk.name);
		for (int i = 0; i < report->disk.n_users; i++) {
			name_unref(report->users[i].name);
			name_unref(report->cgroups[i]);
		}
	}
	vector_drop_first(&history->reports, count);
}

void disks_add(struct source *source, const struct event *event)
{
	struct disk_history *history = source->disks =
		source->disks ?: g_new0(struct disk_history, 1);
	uint32_t count = history->reports.len;
	nanos_t end = MAX(event->time, count ? history->reports.data[count - 1].end : 0);

	if (count == MAX_DISK_REPORTS)
		drop_oldest(history, count / 4);

	struct disk_report *report = vector_push(&history->reports);

	*report = (struct disk_report){ end, .disk = event->disk };
	report->disk.name = name_intern(event->disk.name);
	for (int i = 0; i < event->disk.n_users; i++) {
		const struct known_object *cgroup =
			source_lookup(source->objects, event->disk.users[i].cgroup);

		report->users[i] = event->disk.users[i];
		report->users[i].name = name_intern(report->users[i].name);
		report->cgroups[i] = cgroup ? name_ref(cgroup->name) : NULL;
	}
}

static void add_user(struct disk_window *window, const struct disk_user *user, const char *cgroup)
{
	int i = 0;

	while (i < window->sum.n_users &&
	       (window->users[i].pid != user->pid || window->cgroups[i] != cgroup ||
		window->users[i].by_journal != user->by_journal))
		i++;
	if (i == MAX_WINDOW_USERS)
		return;
	if (i == window->sum.n_users) {
		window->users[window->sum.n_users++] = *user;
		window->cgroups[i] = cgroup;
		return;
	}
	window->users[i].bytes += user->bytes;
	window->users[i].requests += user->requests;
}

static void add_report(struct disk_window *window, const struct disk_report *report, nanos_t from,
		       nanos_t to)
{
	const struct disk_event *disk = &report->disk;
	struct disk_event *sum = &window->sum;
	nanos_t overlap = MIN(to, report->end) - MAX(from, report->end - disk->length);

	if (overlap <= 0)
		return;
	window->busy += MIN(overlap, disk->busy);
	sum->name = disk->name;
	sum->busy += disk->busy;
	sum->latency += disk->latency;
	sum->solo_latency = MAX(sum->solo_latency, disk->solo_latency);
	sum->bytes += disk->bytes;
	sum->bytes_waiting += disk->bytes_waiting;
	sum->requests += disk->requests;
	for (int i = 0; i < disk->n_users; i++)
		add_user(window, &report->users[i], report->cgroups[i]);
}

static bool is_word(const char *name, const char *word, size_t length)
{
	return !strncmp(name, word, length) && !name[length];
}

bool disks_sum(const struct source *source, const struct known_object *object, nanos_t from,
	       nanos_t to, struct disk_window *window)
{
	const struct disk_history *history = source->disks;

	if (!history || !object || !object->disks || to <= from)
		return false;

	uint32_t last = history_before(&history->reports, to + REPORT_DELAY);
	uint32_t first = history_before(&history->reports, from);

	if (last - first > MAX_REPORTS_SUMMED) {
		first = last - MAX_REPORTS_SUMMED;
		from = history->reports.data[first].end;
	}
	window->busy = 0;
	for (const char *word = object->disks; *word && first < last; word += strspn(word, " ")) {
		struct disk_window one = { .length = to - from };
		size_t length = strcspn(word, " ");

		for (uint32_t i = first; i < last; i++)
			if (is_word(history->reports.data[i].disk.name, word, length))
				add_report(&one, &history->reports.data[i], from, to);
		if (one.busy > window->busy && one.sum.requests)
			*window = one;
		word += length;
	}
	return window->busy;
}

void disks_prune(struct source *source, nanos_t horizon)
{
	struct disk_history *history = source->disks;
	uint32_t count = history ? history_before(&history->reports, horizon) : 0;

	if (count && count >= history->reports.len / 4)
		drop_oldest(history, count);
	if (history && horizon == NEVER) {
		g_free(history->reports.data);
		g_clear_pointer(&source->disks, g_free);
	}
}
