/* with_pid PID PROGRAM: runs a program under a process id that is free. */
#include <err.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: with_pid PID PROGRAM");

	pid_t pid = atoi(argv[1]);
	struct clone_args request = {
		.exit_signal = SIGCHLD,
		.set_tid = (uintptr_t)&pid,
		.set_tid_size = 1,
	};
	long child = syscall(SYS_clone3, &request, sizeof(request));

	if (child == 0)
		execv(argv[2], argv + 2);
	if (child <= 0)
		err(1, "cannot start %s", argv[2]);
	return wait(NULL) < 0;
}
