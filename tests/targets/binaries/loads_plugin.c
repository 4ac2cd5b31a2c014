/* Loads the library that it is given in its first round, and calls both versions in each. */
#include <dlfcn.h>

#include "rounds.h"

typedef int serve_fn(void);

static KEPT int request(void *library)
{
	serve_fn *first = dlvsym(library, "serve", "V1"), *second = dlvsym(library, "serve", "V2");

	return first() + second();
}

int main(int argc, char **argv)
{
	while (argc > 1 && next_round())
		printf("%d\n", request(dlopen(argv[1], RTLD_NOW)));
	return 0;
}
