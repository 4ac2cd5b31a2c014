/*
 * Four coroutines on small stacks side by side. Each is suspended inside its request, and they are
 * resumed in another order. Once back, each recovers from an error by a longjmp on its own stack.
 * They switch by siglongjmp; with BY_CONTEXT, by setcontext; with UNSEEN, by no function at all.
 */
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include "rounds.h"

#ifndef STACK_BYTES
#define STACK_BYTES (32 << 10)
#endif
#define COROUTINES 4

#if defined(BY_CONTEXT)
#include <ucontext.h>
typedef ucontext_t place;
#define SAVE(at) getcontext(&(at))
#define GO(to) setcontext(&(to))
#elif defined(UNSEEN)
typedef void *place[5];
#define SAVE(at) __builtin_setjmp(at)
#define GO(to) __builtin_longjmp(to, 1)
#else
typedef sigjmp_buf place;
#define SAVE(at) sigsetjmp(at, 0)
#define GO(to) siglongjmp(to, 1)
#endif

static place scheduler, places[COROUTINES];
static char stacks[COROUTINES][STACK_BYTES] __attribute__((aligned(16)));
static volatile int newest, total;

static KEPT void go(place *to)
{
	volatile char room[600] = { 0 };

	total += room[0];
	GO(*to);
}

static KEPT void hop(place *from, place *to)
{
	volatile bool is_back = false;

	(void)SAVE(*from);
	if (is_back)
		return;
	is_back = true;
	go(to);
}

static KEPT void give_up(int who, jmp_buf recovery)
{
	longjmp(recovery, who + 1);
}

static KEPT int finish(int who)
{
	return usleep(500) + who;
}

static KEPT int handle(int who)
{
	jmp_buf recovery;

	hop(&places[who], &scheduler);
	if (!setjmp(recovery))
		give_up(who, recovery);
	return finish(who) + 1;
}

static void run_coroutine(void)
{
	for (int who = newest;; total += handle(who))
		hop(&places[who], &scheduler);
}

static KEPT void create(int who)
{
	volatile bool is_back = false;

	newest = who;
	(void)SAVE(scheduler);
	if (is_back)
		return;
	is_back = true;
	__asm__ volatile("mov %0, %%rsp; call *%1"
			 :
			 : "r"(stacks[who] + STACK_BYTES), "r"(run_coroutine)
			 : "memory");
	abort();
}

int main(void)
{
	static const int order[COROUTINES] = { 2, 0, 3, 1 };

	for (int who = 0; who < COROUTINES; who++)
		create(who);
	while (next_round()) {
		for (int who = 0; who < COROUTINES; who++)
			hop(&scheduler, &places[who]);
		usleep(20000);
		for (int i = 0; i < COROUTINES; i++)
			hop(&scheduler, &places[order[i]]);
	}
	return 0;
}
