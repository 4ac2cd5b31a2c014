/* Calls whose arguments and results try each step of an expression. */
#include <string.h>

#include "../stage.h"

struct node {
	int8_t small;
	uint16_t medium;
	int32_t negative;
	struct node *next;
	char *label;
};

uint64_t counter = 77;
static char long_label[2000];

PROBED long inspect(struct node *node, long a, long b, long c, long d, long e)
{
	return node ? -(a + b + c + d + e) : 0;
}

PROBED void classify(int number)
{
	counter += number & 0;
}

int main(void)
{
	struct node last = { .medium = 9,
			     .label = memset(long_label, 'x', sizeof(long_label) - 1) };
	struct node first = { -2, 65535, -5, &last, (char[]){ "first" } };

	inspect(&first, 1, 2, 3, 4, 5);
	inspect(NULL, 1, 2, 3, 4, 5);
	for (int number = -2; number <= 3; number++)
		classify(number);
}
