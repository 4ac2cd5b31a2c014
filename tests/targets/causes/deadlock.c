/* Two threads take two locks in opposite orders. Prints the locks' addresses once they are stuck.
 */
#include "../stage.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

PROBED void *debit(void *unused)
{
	pthread_mutex_lock(&first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&second);
	return unused;
}

PROBED void *credit(void *unused)
{
	pthread_mutex_lock(&second);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&first);
	return unused;
}

int main(void)
{
	pthread_barrier_init(&both_hold, NULL, 3);
	spawn("debtor", debit, NULL);
	spawn("creditor", credit, NULL);
	pthread_barrier_wait(&both_hold);
	nap(200 * MS);
	printf("%p %p\n", (void *)&first, (void *)&second);
	fflush(stdout);
	getchar();
}
