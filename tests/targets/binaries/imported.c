/* Calls exported.c's function by a pointer, and directly, which only the linker can inline. */
#include "rounds.h"

int handle(int nap);

int main(void)
{
	int (*volatile pointer)(int) = handle;

	while (next_round())
		printf("%d\n", pointer(100) + handle(20000));
	return 0;
}
