// Each round runs three coroutines, each of which naps for 10 ms and is then suspended for 5 ms.
#include <coroutine>
#include <unistd.h>

#include "rounds.h"

struct task : std::coroutine_handle<> {
	struct promise_type {
		task get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		static std::suspend_always initial_suspend()
		{
			return {};
		}
		static std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		static void return_void()
		{
		}
		static void unhandled_exception()
		{
		}
	};
};

namespace shop
{
KEPT task serve(int nap)
{
	usleep(nap);
	co_await std::suspend_always{};
}

KEPT int serve_at_once(int nap)
{
	return usleep(nap) + 1;
}
} // namespace shop

int main()
{
	while (next_round()) {
		for (int i = 0; i < 3; i++) {
			volatile task request = shop::serve(10000);
			task copy = const_cast<task &>(request);

			copy.resume();
			usleep(5000);
			copy.resume();
			copy.destroy();
			shop::serve_at_once(i);
		}
	}
}
