/* jumps: calls a function that ends in a jump, by a pointer, from 150 places, until its input ends.
 */
#include <poll.h>

#include "../stage.h"

#define FIVE(call) call, call, call, call, call
#define THIRTY(call) FIVE(call), FIVE(call), FIVE(call), FIVE(call), FIVE(call), FIVE(call)

static volatile int sum;

PROBED static int add(int number)
{
	return sum += number;
}

__attribute__((noipa)) static int jump(int number)
{
	return add(number + 1);
}

int main(void)
{
	int (*volatile call)(int) = jump;

	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 50)) {
		THIRTY(sum = call(1)), THIRTY(sum = call(2)), THIRTY(sum = call(3));
		THIRTY(sum = call(4)), THIRTY(sum = call(5));
	}
}
