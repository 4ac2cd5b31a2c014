/* A request syncs journal.db. The decoy is chatter.log, which gets far more writes and bytes. */
#include <fcntl.h>

#include "../stage.h"

static char line[1024];

PROBED void request(int journal, int chatter)
{
	for (int i = 0; i < 10; i++) {
		for (int k = 0; k < 5; k++)
			must(pwrite(chatter, line, sizeof(line), 0) > 0, "pwrite");
		must(write(journal, line, 100) > 0, "write");
		must(!fdatasync(journal), "fdatasync");
	}
}

int main(void)
{
	int journal = open("journal.db", O_WRONLY | O_CREAT, 0600);
	int chatter = open("chatter.log", O_WRONLY | O_CREAT, 0600);

	/* Where it is allowed, so that a fast disk isn't outweighed by a busy CPU. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	await_cue();
	for (int i = 0; i < 20; i++)
		request(journal, chatter);
	unlink("journal.db");
}
