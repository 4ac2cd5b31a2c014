/* GCC splits flush() into its test, which it can inline, and flush.part.0. */
#include <unistd.h>

#include "rounds.h"

static volatile int sink;

void flush(int dirty)
{
	if (!dirty)
		return;
	for (int i = 0; i < dirty; i++) {
		sink += usleep(5000);
		sink += printf("page %d of %d\n", i, dirty);
		sink += usleep(5000);
		sink += printf("written %d\n", sink);
	}
}

int main(void)
{
	void (*volatile whole)(int) = flush;
	volatile int one = 1;

	while (next_round()) {
		whole(1);
		whole(0);
		flush(one);
	}
	flush(sink < 0);
	return 0;
}
