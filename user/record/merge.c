#include "record/merge.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "record/matcher.h"
#include "record/recording.h"

/* Two machines never boot this close together, so recordings that agree so well share a clock. */
#define SAME_BOOT (100 * MICROSECOND)

struct merge_input {
	const char *path;
	struct stat file;
	uint8_t source;
	uint32_t clock;
	nanos_t boot;    /* the wall time at which its monotonic clock was 0 */
	nanos_t started; /* in wall time */
	struct recording *recording;
	struct event *next;
};

/* The merged stream counts from 1970, so its ticks give their own time as the wall time. */
struct merge {
	struct merge_input *inputs;
	size_t count;
	uint32_t n_clocks;
	const struct clocks *clocks; /* NULL while they are being found */
	struct matcher *matcher;
	notice_fn *notice;
	GError *damage; /* the first */
};

static bool check_file(const struct merge *merge, struct merge_input *input, GError **error)
{
	if (stat(input->path, &input->file))
		return fail(error, "cannot read %s: %s", input->path, g_strerror(errno));
	if (!S_ISREG(input->file.st_mode))
		return fail_usage(error,
				  "%s is not a plain file, and merging reads each recording twice\n"
				  "  save it to a file first",
				  input->path);
	for (const struct merge_input *other = merge->inputs; other < input; other++)
		if (other->file.st_dev == input->file.st_dev &&
		    other->file.st_ino == input->file.st_ino)
			return fail_usage(error, "%s is given twice", input->path);
	return true;
}

/* By the first tick alone, so that a later step of the wall clock bends nothing. */
static bool find_clock(struct merge *merge, struct merge_input *input, GError **error)
{
	g_autoptr(Recording) recording = recording_open(input->path, error);
	const struct event *event;

	if (!recording)
		return false;
	while ((event = recording_next(recording, NULL)) && event->type != EVENT_TICK)
		;
	if (event) {
		input->started = CLAMP(event->tick.wall_time, 0, RECORDING_MAX_TIME);
		input->boot = input->started - event->time;
	}
	for (const struct merge_input *other = merge->inputs; other < input; other++) {
		if (ABS(other->boot - input->boot) <= SAME_BOOT) {
			input->boot = other->boot;
			input->clock = other->clock;
			return true;
		}
	}
	input->clock = merge->n_clocks++;
	return true;
}

static void convert(const struct merge *merge, const struct merge_input *input, nanos_t *time)
{
	nanos_t wall = CLAMP(*time + input->boot, 0, RECORDING_MAX_TIME);

	wall += merge->clocks ? clocks_shift(merge->clocks, input->clock, wall) : 0;
	*time = CLAMP(wall, 0, RECORDING_MAX_TIME);
}

static void convert_event(const struct merge *merge, const struct merge_input *input,
			  struct event *event)
{
	event->source = input->source;
	convert(merge, input, &event->time);
	switch ((enum event_type)event->type) {
	case EVENT_TICK:
		event->tick.wall_time = event->time;
		break;
	case EVENT_SAMPLE:
		convert(merge, input, &event->sample.at);
		break;
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		convert(merge, input, &event->wait.start);
		if (event->wait.woken)
			convert(merge, input, &event->wait.woken);
		break;
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_UNREAD:
		if (event->message.arrived)
			convert(merge, input, &event->message.arrived);
		break;
	case EVENT_START:
	case EVENT_PROBE:
	case EVENT_PROBE_STATE:
	case EVENT_PROCESS:
	case EVENT_THREAD:
	case EVENT_THREAD_EXIT:
	case EVENT_OBJECT:
	case EVENT_STACK:
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_UNWIND:
	case EVENT_LOSS:
	case EVENT_DISK:
	case EVENT_CONNECTION:
	case EVENT_INSPECTION:
		break; /* they hold no other time */
	}
}

/* Reads its next event, and at its end says how that came, on the second reading only. */
static void advance(struct merge *merge, struct merge_input *input)
{
	g_autoptr(GError) damage = NULL;

	input->next = recording_next(input->recording, &damage);
	if (input->next) {
		convert_event(merge, input, input->next);
	} else if (merge->clocks && damage) {
		merge->damage = merge->damage ?: g_steal_pointer(&damage);
	} else if (merge->clocks && recording_was_cut(input->recording)) {
		g_autofree char *message =
			g_strdup_printf("%s is cut short; this is all that it holds", input->path);

		merge->notice(message);
	}
}

static nanos_t next_time(const struct merge *merge, uint8_t source)
{
	return merge->inputs[source].next ? merge->inputs[source].next->time : NEVER;
}

/* Moves the first source to its place among the others, which are in order of their next events. */
static void sink_first(const struct merge *merge, uint8_t *order, size_t count)
{
	uint8_t moving = order[0];
	size_t at = 0;

	for (; at + 1 < count && next_time(merge, order[at + 1]) < next_time(merge, moving); at++)
		order[at] = order[at + 1];
	order[at] = moving;
}

static bool interleave(struct merge *merge, event_fn *deliver, void *context, GError **error)
{
	g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func((GDestroyNotify)recording_close);
	uint8_t order[MAX_SOURCES] = { 0 };

	for (size_t i = merge->count; i--;) {
		struct merge_input *input = &merge->inputs[i];

		input->recording = recording_open(input->path, error);
		if (!input->recording)
			return false;
		g_ptr_array_add(open, input->recording);
		advance(merge, input);
		order[i] = i;
		sink_first(merge, order + i, merge->count - i);
	}
	while (merge->count && next_time(merge, order[0]) != NEVER) {
		deliver(merge->inputs[order[0]].next, context);
		advance(merge, &merge->inputs[order[0]]);
		sink_first(merge, order, merge->count);
	}
	return true;
}

static void match(const struct event *event, void *context)
{
	struct merge *merge = context;

	matcher_add(merge->matcher, event, merge->inputs[event->source].clock);
}

static void explain_clock(const struct merge *merge, const struct merge_input *input)
{
	nanos_t shift = clocks_shift(merge->clocks, input->clock, input->started);
	g_autofree char *message = NULL;

	if (!clocks_is_tied(merge->clocks, input->clock))
		message = g_strdup_printf("%s shares no messages with another host's recording, so "
					  "only its wall clock places it",
					  input->path);
	else if (shift)
		message = g_strdup_printf("by its messages, the clock of %s was %s %s: corrected",
					  input->path, duration_text(ABS(shift)),
					  shift < 0 ? "ahead" : "behind");
	if (message)
		merge->notice(message);
}

static bool align(struct merge *merge, struct clocks *clocks, GError **error)
{
	merge->matcher = matcher_new(clocks);
	bool read = interleave(merge, match, merge, error);

	matcher_finish(merge->matcher);
	if (!read)
		return false;
	nanos_t slack = clocks_solve(clocks);

	merge->clocks = clocks;
	for (size_t i = 0; i < merge->count; i++)
		explain_clock(merge, &merge->inputs[i]);
	if (slack) {
		g_autofree char *message = g_strdup_printf(
			"no correction of the clocks suits every message: some may seem to arrive "
			"up to %s early, and lose their sender",
			duration_text(slack));

		merge->notice(message);
	}
	return true;
}

static bool open_inputs(struct merge *merge, char *const *paths, size_t n_paths, GError **error)
{
	if (n_paths > MAX_SOURCES)
		return fail_usage(error, "at most %d recordings can be merged", MAX_SOURCES);
	merge->inputs = g_new0(struct merge_input, n_paths);
	merge->count = n_paths;
	for (size_t i = 0; i < n_paths; i++) {
		struct merge_input *input = &merge->inputs[i];

		*input = (struct merge_input){ .path = paths[i], .source = i };
		if (!check_file(merge, input, error) || !find_clock(merge, input, error))
			return false;
	}
	return true;
}

static void merge_clear(struct merge *merge)
{
	g_free(merge->inputs);
	g_clear_error(&merge->damage);
}

typedef struct merge Merge;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

bool recordings_can_merge(char *const *paths, size_t n_paths, GError **error)
{
	g_auto(Merge) merge = { 0 };

	return open_inputs(&merge, paths, n_paths, error);
}

bool recordings_merge(char *const *paths, size_t n_paths, event_fn *deliver, void *context,
		      notice_fn *notice, GError **error)
{
	g_auto(Merge) merge = { .notice = notice };

	if (!open_inputs(&merge, paths, n_paths, error))
		return false;
	g_autoptr(Clocks) clocks = clocks_new(merge.n_clocks);

	if (merge.n_clocks > 1 && !align(&merge, clocks, error))
		return false;
	merge.clocks = clocks;
	if (!interleave(&merge, deliver, context, error))
		return false;
	if (!merge.damage)
		return true;
	g_propagate_error(error, g_steal_pointer(&merge.damage));
	return false;
}
