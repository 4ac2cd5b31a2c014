// Throws through three frames with destructors, and leaves a thread from inside them.
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

#include "rounds.h"

namespace shop
{
struct Guard {
	~Guard()
	{
		puts("cleaned up");
	}
};

KEPT void pay(int amount)
{
	Guard guard;

	if (amount < 0)
		pthread_exit(nullptr);
	if (amount % 2)
		throw std::runtime_error("declined");
}

KEPT void checkout(int amount)
{
	Guard guard;

	pay(amount);
}

KEPT void request(int amount)
{
	try {
		checkout(amount);
	} catch (const std::exception &error) {
		puts(error.what());
	}
	usleep(20000);
	puts("served");
}
} // namespace shop

static void *leave_early(void *)
{
	shop::checkout(-1);
	return nullptr;
}

int main()
{
	while (next_round()) {
		pthread_t thread;

		for (int amount = 0; amount < 4; amount++)
			shop::request(amount);
		pthread_create(&thread, nullptr, leave_early, nullptr);
		pthread_join(thread, nullptr);
	}
}
