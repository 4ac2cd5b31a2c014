#include "cli/lookers.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/notices.h"
#include "cli/look_channel.h"
#include "cli/messages.h"
#include "cli/watch_options.h"

/* Getting ready takes a CPU for a moment, which the start of a look should not have to share. */
#define REPLACE_AFTER (600 * MILLISECOND)
#define FIRST_RETRY SECOND
#define LAST_RETRY (60 * SECOND)
#define FINISH_PATIENCE (20 * SECOND)
#define EXIT_PATIENCE (3 * SECOND)
/* One that is stuck in the kernel behind a target outlasts its kill. */
#define MAX_EXITING 4

struct looker {
	pid_t pid; /* or 0 */
	int fd;
	bool is_armed;
	nanos_t kill_at;
};

struct lookers {
	char **arguments;
	struct watcher *watcher;
	struct incident_files *files;
	struct notices *notices;
	struct looker next, current;
	GArray *exiting; /* of pid_t */
	nanos_t start_at, retry, check_at;
	bool has_had_one_armed, is_finishing;
	struct look_losses losses;
};

struct lookers *lookers_new(char **arguments, struct watcher *watcher, struct incident_files *files)
{
	struct lookers lookers = { arguments,
				   watcher,
				   files,
				   notices_new(notice),
				   .exiting = g_array_new(false, false, sizeof(pid_t)),
				   .retry = FIRST_RETRY };

	return g_memdup2(&lookers, sizeof(lookers));
}

/* /proc/self/exe is this very program, even after an upgrade has replaced its file. */
static int spawn(struct lookers *lookers, int channel)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	posix_spawn_file_actions_t actions;

	g_strv_builder_add_many(builder, "waitspan", "watch", "--" LOOK_OPTION,
				lookers->has_had_one_armed ? "later" : "first", NULL);
	g_strv_builder_addv(builder, (const char **)lookers->arguments);

	g_auto(GStrv) argv = g_strv_builder_end(builder);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

	int cause =
		posix_spawn(&lookers->next.pid, "/proc/self/exe", &actions, NULL, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

static bool start_next(struct lookers *lookers, GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail(error, "cannot make a socket: %s", g_strerror(errno));
	lookers->next = (struct looker){ .fd = ends[0], .kill_at = NEVER };

	int cause = spawn(lookers, ends[1]);

	close(ends[1]);
	if (!cause)
		return true;
	close(ends[0]);
	lookers->next.pid = 0;
	return fail(error, "cannot start a process to trace with: %s", g_strerror(cause));
}

static void let_go(struct lookers *lookers, struct looker *looker)
{
	if (!looker->pid)
		return;
	close(looker->fd);
	incident_files_discard_look(lookers->files, looker->pid);
	g_array_append_val(lookers->exiting, looker->pid);
	*looker = (struct looker){ 0 };
}

/* One that is not ready may be waiting for a target to appear, and not reading. */
static void dismiss_next(struct lookers *lookers)
{
	if (lookers->next.pid && !lookers->next.is_armed)
		kill(lookers->next.pid, SIGKILL);
	let_go(lookers, &lookers->next);
}

static void reap(struct lookers *lookers)
{
	for (guint i = lookers->exiting->len; i--;) {
		pid_t pid = g_array_index(lookers->exiting, pid_t, i);

		if (!waitpid(pid, NULL, WNOHANG))
			continue;
		incident_files_discard_look(lookers->files, pid);
		g_array_remove_index_fast(lookers->exiting, i);
	}
}

/* Sets the error if the message is one, or the last that there will be. */
static json_t *receive(const struct looker *looker, GError **error)
{
	bool is_closed;
	json_auto_t *message = look_channel_receive(looker->fd, false, &is_closed);
	const char *text;
	int code;

	if (is_closed)
		(void)fail(error, "the process that traces (%d) has died", looker->pid);
	else if (message && !json_unpack(message, "{ss si}", "error", &text, "code", &code))
		g_set_error_literal(error, WAITSPAN_ERROR, code, text);
	return *error ? NULL : json_incref(message);
}

static void poll_next(struct lookers *lookers, nanos_t now, GError **error)
{
	struct looker *next = &lookers->next;

	if (!next->pid && now >= lookers->start_at && !lookers->is_finishing &&
	    lookers->exiting->len < MAX_EXITING && watcher_counts(lookers->watcher)->processes)
		start_next(lookers, error);
	if (!next->pid || (next->is_armed && now < lookers->check_at))
		return;
	lookers->check_at = now + SECOND;

	json_auto_t *message = receive(next, error);

	if (!message)
		return;
	log_debug("process %d is ready to take a look", next->pid);
	next->is_armed = lookers->has_had_one_armed = true;
	lookers->retry = FIRST_RETRY;
}

static uint64_t counter(json_t *counters, const char *name)
{
	return json_integer_value(json_object_get(counters, name));
}

/* Returns whether it was the last. */
static bool take_message(struct lookers *lookers, json_t *message, nanos_t now)
{
	json_t *began = json_object_get(message, "began"), *done = json_object_get(message, "done");
	struct finding finding;

	if (began) {
		log_debug("the look has begun");
		watcher_look_began(lookers->watcher, json_integer_value(began));
	}
	if (look_finding_unpack(json_object_get(message, "finding"), &finding)) {
		watcher_add_finding(lookers->watcher, &finding, now);
		g_free(finding.details);
	}
	lookers->losses.events += counter(done, "events_lost");
	lookers->losses.spans += counter(done, "spans_dropped");
	return done;
}

static void poll_current(struct lookers *lookers, nanos_t now)
{
	g_autoptr(GError) error = NULL;
	bool is_done = false;

	for (json_t *message; !is_done && (message = receive(&lookers->current, &error));
	     json_decref(message))
		is_done = take_message(lookers, message, now);
	if (!is_done && !error && now >= lookers->current.kill_at) {
		kill(lookers->current.pid, SIGKILL);
		(void)fail(&error, "it did not finish, behind a stuck disk or target");
	}
	if (!is_done && !error)
		return;
	if (error)
		notice_once(lookers->notices, "tracing a suspected stall has failed: %s",
			    error->message);
	log_debug("the look is over");
	lookers->losses.failures += !is_done;
	watcher_look_ended(lookers->watcher, !is_done, now);
	let_go(lookers, &lookers->current);
}

bool lookers_poll(struct lookers *lookers, GError **error)
{
	g_autoptr(GError) failure = NULL;
	nanos_t now = clock_now();

	reap(lookers);
	if (lookers->current.pid)
		poll_current(lookers, now);
	poll_next(lookers, now, &failure);
	if (!failure)
		return true;
	dismiss_next(lookers);
	if (!lookers->has_had_one_armed) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return false;
	}
	notice_once(lookers->notices, "not ready to trace the next stall, and trying again: %s",
		    failure->message);
	lookers->losses.failures++;
	lookers->start_at = now + lookers->retry;
	lookers->retry = MIN(2 * lookers->retry, LAST_RETRY);
	return true;
}

bool lookers_are_ready(const struct lookers *lookers)
{
	return lookers->next.is_armed;
}

bool lookers_start(struct lookers *lookers, const GArray *pids, nanos_t since)
{
	if (!lookers->next.is_armed)
		return false;

	json_t *list = json_array();

	array_each(const pid_t, pid, pids)
		json_array_append_new(list, json_integer(*pid));
	if (!look_channel_send(lookers->next.fd,
			       json_pack("{so sI}", "pids", list, "since", (json_int_t)since)))
		return false;
	log_debug("taking a look: process %d has a suspect of %d ms",
		  pids->len ? g_array_index(pids, pid_t, 0) : 0,
		  (int)((clock_now() - since) / MILLISECOND));
	lookers->current = lookers->next;
	lookers->next = (struct looker){ 0 };
	lookers->start_at = clock_now() + REPLACE_AFTER;
	return true;
}

void lookers_stop(struct lookers *lookers)
{
	if (!lookers->current.pid)
		return;
	shutdown(lookers->current.fd, SHUT_WR);
	lookers->current.kill_at = MIN(lookers->current.kill_at, clock_now() + FINISH_PATIENCE);
	lookers->start_at = MIN(lookers->start_at, clock_now());
}

void lookers_finish(struct lookers *lookers)
{
	lookers->is_finishing = true;
	dismiss_next(lookers);
	for (lookers_stop(lookers); lookers->current.pid; g_usleep(10 * MILLISECOND / MICROSECOND))
		poll_current(lookers, clock_now());
}

void lookers_renew(struct lookers *lookers)
{
	if (lookers->next.is_armed)
		dismiss_next(lookers);
}

pid_t lookers_current(const struct lookers *lookers)
{
	return lookers->current.pid;
}

struct look_losses lookers_losses(const struct lookers *lookers)
{
	return lookers->losses;
}

void lookers_free(struct lookers *lookers)
{
	lookers_finish(lookers);
	for (nanos_t end = clock_now() + EXIT_PATIENCE; lookers->exiting->len && clock_now() < end;
	     g_usleep(5 * MILLISECOND / MICROSECOND))
		reap(lookers);
	g_array_unref(lookers->exiting);
	notices_free(lookers->notices);
	g_free(lookers);
}
