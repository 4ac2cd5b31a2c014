// Three fibers take turns inside one function, and leave it in the order that they came.
#include <ucontext.h>
#include <unistd.h>

#include "rounds.h"

constexpr int FIBERS = 3;
static ucontext_t scheduler, fibers[FIBERS];
static char stacks[FIBERS][1 << 16];

KEPT void await_reply(int fiber)
{
	swapcontext(&fibers[fiber], &scheduler);
	printf("fiber %d resumed\n", fiber);
	fflush(stdout);
}

KEPT void serve(int fiber)
{
	await_reply(fiber);
	printf("fiber %d done\n", fiber);
	fflush(stdout);
}

int main()
{
	// Neither rising nor falling addresses, so that no order of frames can be assumed.
	static const int order[FIBERS] = { 1, 2, 0 };

	while (next_round()) {
		for (int fiber : order) {
			getcontext(&fibers[fiber]);
			fibers[fiber].uc_stack = { stacks[fiber], 0, sizeof(stacks[fiber]) };
			fibers[fiber].uc_link = &scheduler;
			makecontext(&fibers[fiber], reinterpret_cast<void (*)()>(serve), 1, fiber);
			swapcontext(&scheduler, &fibers[fiber]);
		}
		usleep(20000);
		for (int fiber : order)
			swapcontext(&scheduler, &fibers[fiber]);
	}
}
