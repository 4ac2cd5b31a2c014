/* Calls that end other than by returning to their caller, under a strict seccomp filter if asked.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rounds.h"

#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static jmp_buf escape;
static volatile int sink;

static KEPT int nap(int milliseconds)
{
	sink += usleep(milliseconds * 1000);
	return milliseconds;
}

static KEPT void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	sink += depth;
}

static KEPT void jump_out(int depth)
{
	if (depth == 1)
		longjmp(escape, 1);
	if (depth > 1)
		jump_out(depth - 1);
	sink += depth;
}

static KEPT int tail_call(int milliseconds)
{
	return nap(milliseconds + 1);
}

static KEPT int indirect_tail_call(int (*next)(int))
{
	return next(20);
}

/* After each of them comes a nap that is not theirs. */
static KEPT void request(void)
{
	recurse(100);
	if (!setjmp(escape))
		jump_out(3);
	usleep(50000);
	sink += tail_call(19);
	usleep(50000);
	sink += indirect_tail_call(nap);
	usleep(50000);
	sink++;
}

static bool forbid_other_syscalls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(clock_nanosleep),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	static char input[BUFSIZ], output[BUFSIZ];

	setbuf(stdin, input);
	setbuf(stdout, output);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !forbid_other_syscalls()) {
		perror(argv[1]);
		return 1;
	}
	while (next_round()) {
		request();
		printf("%d\n", sink);
	}
	return 0;
}
