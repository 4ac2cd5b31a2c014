/* A request forks a child, which sleeps in a probed call and then runs sleep(1). */
#include <sys/wait.h>

#include "../stage.h"

PROBED void prepare(void)
{
	nap(20 * MS);
}

PROBED void request(void)
{
	pid_t child = fork();

	if (!child) {
		prepare();
		execlp("sleep", "sleep", "0.15", NULL);
		_exit(1);
	}
	waitpid(child, NULL, 0);
}

int main(void)
{
	await_cue();
	for (int i = 0; i < 5; i++)
		request();
}
