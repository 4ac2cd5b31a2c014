/*
 * restless PLUGIN: does all that gives a tracer's threads work, until its input ends. In each
 * round a new thread, a forked child and a program that this child runs make a request each, and
 * a library is loaded, called and unloaded. Meanwhile another thread calls hot() without a pause.
 */
#include <dlfcn.h>
#include <poll.h>
#include <sys/wait.h>

#include "stage.h"

static volatile long sum;

PROBED void hot(long number)
{
	sum += number;
}

PROBED void linger(void)
{
	nap(20 * MS);
}

/* Its end is probed only once its first call has shown where it returns to. */
__attribute__((noinline)) void leave_by_tail_call(void)
{
	usleep(100);
}

PROBED void request(const char *who)
{
	leave_by_tail_call();
	linger();
	sum += *who;
}

PROBED void call_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	must(library != NULL, "dlopen");
	for (int i = 0; i < 5; i++)
		((int (*)(void))dlsym(library, "serve"))();
	dlclose(library);
}

static void *request_on_thread(void *unused)
{
	request("thread");
	return unused;
}

static void *heat(void *unused)
{
	for (long i = 0;; i++) {
		hot(i);
		if (i % 20000 == 0)
			nap(MS);
	}
	return unused;
}

int main(int argc, char **argv)
{
	int status;

	if (argc == 1) {
		nap(100 * MS);
		request("exec");
		return 0;
	}
	await_cue();
	spawn("heat", heat, NULL);
	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0)) {
		pthread_t thread = spawn("brief", request_on_thread, NULL);

		if (!fork()) {
			nap(50 * MS);
			request("fork");
			execl(argv[0], argv[0], NULL);
			_exit(1);
		}
		call_plugin(argv[1]);
		pthread_join(thread, NULL);
		must(wait(&status) > 0 && !status, "child");
	}
	return 0;
}
