/*
 * Each line of input is a command, and is echoed when done. "fork": 1,000 children come and go.
 * "start": 20 threads named "guest" start. "end": it naps 2,000 times, and they exit.
 * "exec": it naps as often, and becomes cat.
 */
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

#include "../stage.h"

#define GUESTS 20

static sem_t leave;

static void *stay(void *unused)
{
	sem_wait(&leave);
	return unused;
}

int main(void)
{
	pthread_t guests[GUESTS];
	char line[16];

	sem_init(&leave, 0, 0);
	while (fgets(line, sizeof(line), stdin)) {
		bool starts = !strcmp(line, "start\n"), ends = !strcmp(line, "end\n");
		bool execs = !strcmp(line, "exec\n");

		for (int i = 0; i < 1000 && !strcmp(line, "fork\n"); i++) {
			if (!fork())
				_exit(0);
			wait(NULL);
		}
		for (int i = 0; i < GUESTS && starts; i++) {
			guests[i] = spawn("guest", stay, NULL);
		}
		for (int i = 0; i < 2000 && (ends || execs); i++)
			usleep(1);
		for (int i = 0; i < GUESTS && ends; i++)
			sem_post(&leave);
		for (int i = 0; i < GUESTS && ends; i++)
			pthread_join(guests[i], NULL);
		fputs(line, stdout);
		fflush(stdout);
		if (execs)
			execlp("cat", "cat", NULL);
	}
	return 0;
}
