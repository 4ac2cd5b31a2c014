/* What -O2 and the linker make of ordinary functions. Each is called ten times a round. */
#include <pthread.h>
#include <string.h>

#include "rounds.h"

struct order {
	long id, price;
};

static volatile long sink;

static KEPT __attribute__((cold)) void complain(int number)
{
	sink += number;
}

KEPT int work_with_cold_part(int number)
{
	if (number % 5 == 0) {
		complain(number);
		complain(number + 1);
		return -1;
	}
	sink += number;
	return number;
}

static __attribute__((noinline)) long work_cloned(const struct order *order, int factor)
{
	sink += order->price * factor;
	return sink;
}

static inline __attribute__((always_inline)) void work_inlined(int number)
{
	sink ^= number;
}

void (*volatile inlined_pointer)(int) = work_inlined;

int work_unsized(int number);
__asm__(".text\n.type work_unsized, @function\nwork_unsized:\nlea 1(%rdi),%eax\nret\n");

/* Its loop begins at its first instruction. */
int work_looping(int turns);
__asm__(".text\n.type work_looping, @function\nwork_looping:\n"
	"dec %edi\njg work_looping\nmov %edi,%eax\nret\n.size work_looping, . - work_looping\n");

static KEPT void use_libc(const char *text, size_t length)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	sink += memcmp(text, "abcdefgh", length) != 0;
	pthread_mutex_unlock(&lock);
}

static KEPT void request(void)
{
	for (int i = 0; i < 10; i++) {
		struct order order = { i, sink % 7 };

		work_with_cold_part(i);
		work_cloned(&order, 3);
		work_inlined(i);
		inlined_pointer(i);
		sink += work_unsized(i) + work_looping(4);
		use_libc("abcdefgh", 8);
	}
}

int main(void)
{
	while (next_round()) {
		request();
		printf("%ld\n", sink);
	}
	return 0;
}
