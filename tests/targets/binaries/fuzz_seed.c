/* A small library with something of everything that is read from an ELF file. */
#include <sys/sdt.h>

struct job {
	struct job *next;
	long id;
};

long finished;
void warn(long id) __attribute__((cold));

long run(struct job *job, int kind)
{
	STAP_PROBE2(queue, run, job->id, finished);
	if (kind < 0)
		warn(job->id);
	return job->next ? run(job->next, kind - 1) * job->id : finished++;
}

static void *choose(void)
{
	return run;
}

long dispatch(struct job *job, int kind) __attribute__((ifunc("choose")));
