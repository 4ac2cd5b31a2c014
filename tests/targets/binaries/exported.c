/* See imported.c. */
#include <unistd.h>

int handle(int nap)
{
	return usleep(nap) + 1;
}
