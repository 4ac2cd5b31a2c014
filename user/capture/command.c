#include "capture/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <link.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binary/lookup.h"

#define BREAKPOINT 0xcc
#define MAX_GROUPS 1024
#define MAX_LOADER_STOPS 64

/* Made before the fork, after which a program with threads may not allocate. */
struct launch {
	char **arguments, **environment;
	uid_t uid; /* 0 to stay as we are */
	gid_t gid, groups[MAX_GROUPS];
	int n_groups;
};

enum launch_step {
	STEP_PTRACE,
	STEP_USER,
	STEP_EXEC,
};

struct launch_failure {
	enum launch_step step;
	int cause;
};

static guint64 id_from(const char *variable)
{
	guint64 id = 0;

	g_ascii_string_to_unsigned(g_getenv(variable) ?: "", 10, 0, UINT32_MAX - 1, &id, NULL);
	return id;
}

bool sudo_caller(uid_t *uid, gid_t *gid)
{
	*uid = geteuid() == 0 ? id_from("SUDO_UID") : 0;
	*gid = id_from("SUDO_GID");
	return *uid;
}

static void prepare_user(struct launch *launch)
{
	const struct passwd *user =
		sudo_caller(&launch->uid, &launch->gid) ? getpwuid(launch->uid) : NULL;

	if (!user)
		return;
	launch->gid = launch->gid ?: user->pw_gid;
	launch->environment = g_environ_setenv(launch->environment, "HOME", user->pw_dir, true);
	launch->environment = g_environ_setenv(launch->environment, "USER", user->pw_name, true);
	launch->environment = g_environ_setenv(launch->environment, "LOGNAME", user->pw_name, true);
	launch->n_groups = MAX_GROUPS;
	getgrouplist(user->pw_name, launch->gid, launch->groups, &launch->n_groups);
	launch->n_groups = MIN(launch->n_groups, MAX_GROUPS);
}

/* Returns only if it fails. */
static enum launch_step become(const struct launch *launch)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	/* Capabilities that we were given in place of root are not for it. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
		return STEP_PTRACE;
	if (launch->uid && (setgroups(launch->n_groups, launch->groups) || setgid(launch->gid) ||
			    setuid(launch->uid)))
		return STEP_USER;
	execvpe(launch->arguments[0], launch->arguments, launch->environment);
	return STEP_EXEC;
}

static bool explain_launch(const struct launch_failure *failure, const char *name, GError **error)
{
	const char *cause = g_strerror(failure->cause);

	if (failure->step == STEP_PTRACE)
		return fail(
			error,
			"cannot hold %s with ptrace: %s\n  start it yourself, and attach with -p",
			name, cause);
	if (failure->step == STEP_USER)
		return fail(error,
			    "cannot run %s as the user who called sudo: %s\n"
			    "  to run it as root, unset SUDO_UID",
			    name, cause);
	return fail(error, "cannot run %s: %s\n  check its path; sudo has a PATH of its own", name,
		    cause);
}

static bool spawn(struct held_command *command, const struct launch *launch, GError **error)
{
	struct launch_failure failure = { .step = STEP_EXEC };
	int report[2];

	if (pipe2(report, O_CLOEXEC))
		return fail(error, "cannot make a pipe: %s", g_strerror(errno));
	command->pid = fork();
	if (command->pid == 0) {
		failure.step = become(launch);
		failure.cause = errno;
		_exit(write(report[1], &failure, sizeof(failure)) < 0 ? 126 : 127);
	}
	failure.cause = errno;
	command->is_held = command->pid > 0;
	close(report[1]);

	bool started = command->is_held &&
		       TEMP_FAILURE_RETRY(read(report[0], &failure, sizeof(failure))) == 0;

	close(report[0]);
	return started || explain_launch(&failure, launch->arguments[0], error);
}

/* Passes other signals on. False if it ends first. */
static bool await_trap(struct held_command *command, enum __ptrace_request resume)
{
	int status;

	while (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) > 0) {
		if (!WIFSTOPPED(status)) {
			command->status = status;
			command->is_held = false;
			return false;
		}
		if (WSTOPSIG(status) == SIGTRAP)
			return true;
		ptrace(resume, command->pid, NULL, (long)WSTOPSIG(status));
	}
	return false;
}

static bool resume_until_trap(struct held_command *command, enum __ptrace_request resume)
{
	return !ptrace(resume, command->pid, NULL, NULL) && await_trap(command, resume);
}

static bool run_to(struct held_command *command, uint64_t address)
{
	struct user_regs_struct registers;
	long code = ptrace(PTRACE_PEEKTEXT, command->pid, address, NULL);

	if (ptrace(PTRACE_POKETEXT, command->pid, address, (code & ~0xffL) | BREAKPOINT) ||
	    !resume_until_trap(command, PTRACE_CONT) ||
	    ptrace(PTRACE_GETREGS, command->pid, NULL, &registers))
		return false;
	registers.rip = address;
	return !ptrace(PTRACE_POKETEXT, command->pid, address, code) &&
	       !ptrace(PTRACE_SETREGS, command->pid, NULL, &registers);
}

/* The loader calls `hook` for debuggers: before it adds libraries, and when it has done so. */
static bool run_loader(struct held_command *command, uint64_t hook, uint64_t debug_state)
{
	bool has_added = false;

	for (int i = 0; i < MAX_LOADER_STOPS; i++) {
		if (!run_to(command, hook))
			return false;

		int state = ptrace(PTRACE_PEEKDATA, command->pid,
				   debug_state + offsetof(struct r_debug, r_state), NULL);

		if (state == RT_CONSISTENT && has_added)
			break;
		has_added |= state == RT_ADD;
		if (!resume_until_trap(command, PTRACE_SINGLESTEP))
			return false;
	}
	return true;
}

/* Just after an exec, the only modules are the program and its loader, if it has one. */
static bool load_libraries(struct held_command *command, const GArray *modules)
{
	if (modules->len < 2)
		return true;

	const struct module *program = &g_array_index(modules, struct module, 0);
	const struct module *loader = &g_array_index(modules, struct module, 1);
	g_autoptr(GArray) only_loader = g_array_new(false, false, sizeof(struct module));
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();
	uint64_t debug_state;

	g_array_append_vals(only_loader, loader, 1);
	lookup_symbol(loader->binary, "_dl_debug_state", hooks);
	if (!hooks->len || !lookup_variable(only_loader, "_r_debug", &debug_state, NULL))
		return run_to(command, program->bias + binary_entry_point(program->binary));

	const struct function *hook = hooks->pdata[0];

	return run_loader(command, loader->bias + hook->address, debug_state);
}

static bool hold(struct held_command *command, const char *name, GError **error)
{
	if (await_trap(command, PTRACE_CONT)) {
		/* Or our death would leave it to run into a breakpoint. */
		ptrace(PTRACE_SETOPTIONS, command->pid, NULL, PTRACE_O_EXITKILL);

		g_autoptr(BinaryCache) cache = binary_cache_new();
		g_autoptr(GArray) modules = modules_of_process(cache, command->pid, error);

		if (!modules)
			return false;
		if (load_libraries(command, modules))
			return true;
	}
	return fail(error, "%s ended before its libraries were loaded\n  check that it runs alone",
		    name);
}

bool command_start(struct held_command *command, char **arguments, GError **error)
{
	struct launch launch = { .arguments = arguments, .environment = g_get_environ() };

	*command = (struct held_command){ .status = -1 };
	prepare_user(&launch);

	bool held = spawn(command, &launch, error) && hold(command, arguments[0], error);

	g_strfreev(launch.environment);
	if (!held)
		command_abandon(command);
	return held;
}

void command_release(struct held_command *command)
{
	if (command->is_held)
		ptrace(PTRACE_DETACH, command->pid, NULL, NULL);
	command->is_held = false;
}

int command_status(struct held_command *command)
{
	int status;

	if (command->pid <= 0)
		return -1;
	if (command->status < 0 && !command->is_held && waitpid(command->pid, &status, WNOHANG) > 0)
		command->status = status;
	return command->status;
}

void command_abandon(struct held_command *command)
{
	if (!command->is_held)
		return;
	kill(command->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(command->pid, &command->status, 0));
	command->is_held = false;
}
