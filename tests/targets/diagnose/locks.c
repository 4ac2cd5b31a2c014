/*
 * locks LOG mutex|rwlock|deadlock: "writer" calls need a lock, which is kept while planted.
 * locks LOG flock|keep-flock FILE: the same with a file lock, as two processes.
 *
 * Beside them, "reader" calls are healthy, and "janitor" sleeps with a lock that nobody wants.
 */
#include <sys/file.h>

#include "calls.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t unwanted = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold;
static const char *lock_file;

static void look_up(void)
{
	burn(MS / 10);
}

static void *tidy(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&unwanted);
		nap(700 * MS);
		pthread_mutex_unlock(&unwanted);
	}
	return unused;
}

static void with_mutex(void (*work)(void))
{
	pthread_mutex_lock(&accounts);
	work();
	pthread_mutex_unlock(&accounts);
}

static void with_rwlock(void (*work)(void))
{
	static atomic_int turn;

	/* Readers and writers wait on different words, so the victims are some of each. */
	if (work == look_up && turn++ % 2)
		pthread_rwlock_rdlock(&table);
	else
		pthread_rwlock_wrlock(&table);
	work();
	pthread_rwlock_unlock(&table);
}

static void with_flock(void (*work)(void))
{
	int file = open(lock_file, O_RDWR | O_CREAT, 0600);

	must(file >= 0 && !flock(file, LOCK_EX), lock_file);
	work();
	close(file);
}

static void (*with_lock)(void (*work)(void)) = with_mutex;

static void update(void)
{
	with_lock(look_up);
}

static void *keep(void *unused)
{
	nap_until_planted();
	with_lock(nap_until_released);
	for (;;)
		pause();
	return unused;
}

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(second);
}

static void debit(void)
{
	take_both(&accounts, &ledger);
}

static void credit(void)
{
	take_both(&ledger, &accounts);
}

static void *transfer(void *call)
{
	nap_until_planted();
	make_call("transfer", call);
	return NULL;
}

int main(int argc, char **argv)
{
	must(argc >= 3, "usage");
	const char *mode = argv[2];

	open_call_log(argv[1]);
	lock_file = argv[3];
	if (lock_file)
		with_lock = with_flock;
	else if (!strcmp(mode, "rwlock"))
		with_lock = with_rwlock;

	if (!strcmp(mode, "deadlock")) {
		pthread_barrier_init(&both_hold, NULL, 2);
		spawn("debit", transfer, debit);
		spawn("credit", transfer, credit);
	} else if (strcmp(mode, "flock") != 0) {
		spawn("keeper", keep, NULL);
	}
	if (strcmp(mode, "keep-flock") != 0) {
		spawn("janitor", tidy, NULL);
		offer("writer", 10, update);
		offer("reader", 50, look_up);
	}
	return follow_cues();
}
