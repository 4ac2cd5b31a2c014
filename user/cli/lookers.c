#include "cli/lookers.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/notices.h"
#include "cli/look_channel.h"
#include "cli/messages.h"
#include "cli/watch_options.h"

#define FIRST_RETRY SECOND
#define LAST_RETRY (60 * SECOND)
#define FINISH_PATIENCE (20 * SECOND)
#define EXIT_PATIENCE (3 * SECOND)
/* One that is stuck in the kernel behind a target outlasts its kill. */
#define MAX_EXITING 4

enum looker_state {
	LOOKER_NONE,
	LOOKER_LOADING,
	LOOKER_ARMED,
	LOOKER_LOOKING,
	LOOKER_REARMING,
};

struct lookers {
	char **arguments;
	struct watcher *watcher;
	struct incident_files *files;
	struct notices *notices;

	enum looker_state state;
	pid_t server, looker; /* the process that has loaded, and its child for one look */
	int fd;
	nanos_t server_cpu;
	bool has_written[INCIDENT_NOTE]; /* by the looker */

	GArray *exiting; /* of pid_t */
	nanos_t start_at, retry, check_at, kill_at;
	bool has_had_one_armed, must_renew;
	struct look_costs costs;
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

/*
 * /proc/self/exe is this very program, even after an upgrade has replaced its file. But in the
 * archive it is the loader, which the kernel then ran with no loader of its own. There the launcher
 * gives its full path as our name.
 */
static const char *own_program(void)
{
	return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}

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

	int cause = posix_spawn(&lookers->server, own_program(), &actions, NULL, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

static bool start_server(struct lookers *lookers, GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail(error, "cannot make a socket: %s", g_strerror(errno));

	int cause = spawn(lookers, ends[1]);

	close(ends[1]);
	if (cause) {
		close(ends[0]);
		return fail(error, "cannot start a process to trace with: %s", g_strerror(cause));
	}
	lookers->fd = ends[0];
	lookers->state = LOOKER_LOADING;
	lookers->kill_at = NEVER;
	lookers->must_renew = false;
	return true;
}

static void discard_files(struct lookers *lookers)
{
	if (lookers->looker)
		incident_files_discard_look(lookers->files, lookers->looker);
	lookers->looker = 0;
}

/* One that is loading may be waiting for a target to appear, and not reading. */
static void dismiss(struct lookers *lookers)
{
	if (lookers->state == LOOKER_NONE)
		return;
	if (lookers->state == LOOKER_LOADING)
		kill(lookers->server, SIGKILL);
	close(lookers->fd);
	discard_files(lookers);
	g_array_append_val(lookers->exiting, lookers->server);
	lookers->state = LOOKER_NONE;
	lookers->server_cpu = 0;
}

static void reap(struct lookers *lookers)
{
	for (guint i = lookers->exiting->len; i--;)
		if (waitpid(g_array_index(lookers->exiting, pid_t, i), NULL, WNOHANG))
			g_array_remove_index_fast(lookers->exiting, i);
}

static uint64_t number(json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static void end_look(struct lookers *lookers, bool has_failed, nanos_t now)
{
	log_debug("the look is over");
	watcher_look_ended(lookers->watcher, has_failed, now);
	discard_files(lookers);
	lookers->state = LOOKER_REARMING;
	lookers->kill_at = now + FINISH_PATIENCE;
}

static void take_message(struct lookers *lookers, json_t *message, nanos_t now, GError **error)
{
	json_t *done = json_object_get(message, "done");
	const char *failure = json_string_value(json_object_get(message, "error"));
	struct look_finding finding;

	if (failure) {
		g_set_error_literal(error, WAITSPAN_ERROR, number(message, "code"), failure);
	} else if (number(message, "armed")) {
		lookers->looker = number(message, "armed");
		lookers->server_cpu = number(message, "cpu");
		lookers->has_written[INCIDENT_RECORDING] =
			json_is_true(json_object_get(message, "records"));
		lookers->has_written[INCIDENT_PAGE] = false;
		lookers->state = LOOKER_ARMED;
		lookers->kill_at = NEVER;
		lookers->has_had_one_armed = true;
		log_debug("process %d is ready to take a look", lookers->looker);
	} else if (number(message, "began")) {
		watcher_look_began(lookers->watcher, number(message, "began"));
		lookers->retry = FIRST_RETRY;
	} else if (look_finding_unpack(json_object_get(message, "finding"), &finding)) {
		watcher_add_finding(lookers->watcher, &finding, now);
		g_free(finding.details);
	} else if (done) {
		lookers->costs.events += number(done, "events_lost");
		lookers->costs.spans += number(done, "spans_dropped");
		lookers->has_written[INCIDENT_PAGE] =
			json_is_true(json_object_get(message, "page"));
		end_look(lookers, false, now);
	}
}

static void listen_to(struct lookers *lookers, nanos_t now, GError **error)
{
	bool is_closed = false;

	for (json_t *message;
	     !*error && (message = look_channel_receive(lookers->fd, false, &is_closed));
	     json_decref(message))
		take_message(lookers, message, now, error);
	if (*error)
		return;
	/* After a look, it leaves of its own accord if what it has loaded can't be used again. */
	if (is_closed && lookers->state == LOOKER_REARMING) {
		dismiss(lookers);
	} else if (is_closed) {
		(void)fail(error, "the process that traces has died");
	} else if (now >= lookers->kill_at) {
		kill(lookers->server, SIGKILL);
		(void)fail(error, "the process that traces is stuck, behind a disk or a target");
	}
}

static void take_failure(struct lookers *lookers, const GError *failure, nanos_t now)
{
	if (lookers->has_had_one_armed)
		notice_once(lookers->notices, "%s: %s",
			    lookers->state == LOOKER_LOOKING
				    ? "a suspected stall was not traced"
				    : "not ready to trace, and trying again",
			    failure->message);
	if (lookers->state == LOOKER_LOOKING)
		end_look(lookers, true, now);
	dismiss(lookers);
	lookers->costs.failures++;
	lookers->start_at = now + lookers->retry;
	lookers->retry = MIN(2 * lookers->retry, LAST_RETRY);
}

bool lookers_poll(struct lookers *lookers, GError **error)
{
	g_autoptr(GError) failure = NULL;
	nanos_t now = clock_now();

	reap(lookers);
	if (lookers->state == LOOKER_ARMED && lookers->must_renew)
		dismiss(lookers);
	if (lookers->state == LOOKER_NONE) {
		if (now >= lookers->start_at && lookers->exiting->len < MAX_EXITING &&
		    watcher_counts(lookers->watcher)->processes)
			start_server(lookers, &failure);
	} else if (lookers->state != LOOKER_ARMED || now >= lookers->check_at) {
		lookers->check_at = now + SECOND;
		listen_to(lookers, now, &failure);
	}
	if (failure)
		take_failure(lookers, failure, now);
	if (!failure || lookers->has_had_one_armed)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

bool lookers_are_ready(const struct lookers *lookers)
{
	return lookers->state == LOOKER_ARMED;
}

bool lookers_start(struct lookers *lookers, const GArray *pids, nanos_t since)
{
	if (lookers->state != LOOKER_ARMED)
		return false;

	json_t *list = json_array();

	array_each(const pid_t, pid, pids)
		json_array_append_new(list, json_integer(*pid));
	if (!look_channel_send(lookers->fd,
			       json_pack("{so sI}", "pids", list, "since", (json_int_t)since)))
		return false;
	lookers->state = LOOKER_LOOKING;
	return true;
}

void lookers_stop(struct lookers *lookers)
{
	if (lookers->state != LOOKER_LOOKING)
		return;
	look_channel_send(lookers->fd, json_pack("{sb}", "stop", true));
	lookers->kill_at = MIN(lookers->kill_at, clock_now() + FINISH_PATIENCE);
}

void lookers_finish(struct lookers *lookers)
{
	for (lookers_stop(lookers); lookers->state == LOOKER_LOOKING;) {
		g_autoptr(GError) failure = NULL;

		g_usleep(10 * MILLISECOND / MICROSECOND);
		listen_to(lookers, clock_now(), &failure);
		if (failure)
			take_failure(lookers, failure, clock_now());
	}
	dismiss(lookers);
}

void lookers_renew(struct lookers *lookers)
{
	lookers->must_renew = true;
}

pid_t lookers_current(const struct lookers *lookers)
{
	return lookers->state == LOOKER_LOOKING ? lookers->looker : 0;
}

bool lookers_have_written(const struct lookers *lookers, enum incident_file which)
{
	return lookers->has_written[which];
}

/* A server's time is missing from when it is dismissed until it is reaped. */
struct look_costs lookers_costs(struct lookers *lookers)
{
	if (!lookers->exiting->len)
		lookers->costs.cpu = MAX(lookers->costs.cpu,
					 clock_cpu_used(RUSAGE_CHILDREN) + lookers->server_cpu);
	return lookers->costs;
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
