// Three fibers take turns inside one function, and leave it in the order that they came.
#include <unistd.h>

#include "rounds.h"

constexpr int FIBERS = 3;
KEPT void serve(int fiber);

#ifdef BOOST_FIBERS
#include <boost/context/fiber.hpp>

static boost::context::fiber scheduler[FIBERS], fibers[FIBERS];

static void create(int fiber)
{
	fibers[fiber] = boost::context::fiber([fiber](boost::context::fiber &&back) {
		scheduler[fiber] = std::move(back);
		serve(fiber);
		return std::move(scheduler[fiber]);
	});
}

static void resume(int fiber)
{
	fibers[fiber] = std::move(fibers[fiber]).resume();
}

static void suspend(int fiber)
{
	scheduler[fiber] = std::move(scheduler[fiber]).resume();
}
#else
#include <ucontext.h>

static ucontext_t scheduler, fibers[FIBERS];
static char stacks[FIBERS][1 << 16];

static void create(int fiber)
{
	getcontext(&fibers[fiber]);
	fibers[fiber].uc_stack = { stacks[fiber], 0, sizeof(stacks[fiber]) };
	fibers[fiber].uc_link = &scheduler;
	makecontext(&fibers[fiber], reinterpret_cast<void (*)()>(serve), 1, fiber);
}

static void resume(int fiber)
{
	swapcontext(&scheduler, &fibers[fiber]);
}

static void suspend(int fiber)
{
	swapcontext(&fibers[fiber], &scheduler);
}
#endif

KEPT void await_reply(int fiber)
{
	suspend(fiber);
	printf("fiber %d resumed\n", fiber);
}

void serve(int fiber)
{
	await_reply(fiber);
	printf("fiber %d done\n", fiber);
}

int main()
{
	// Neither rising nor falling addresses, so that no order of frames can be assumed.
	static const int order[FIBERS] = { 1, 2, 0 };

	while (next_round()) {
		for (int fiber = 0; fiber < FIBERS; fiber++)
			create(fiber);
		for (int fiber : order)
			resume(fiber);
		usleep(20000);
		for (int fiber : order)
			resume(fiber);
	}
}
