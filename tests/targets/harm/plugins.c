/*
 * Each line of input is a library, which it loads in place of the last, or empty. It then calls the
 * library's work() in a request, and says "ready".
 */
#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "../stage.h"

PROBED int request(int (*work)(void))
{
	return work();
}

int main(void)
{
	char path[PATH_MAX];
	void *library = NULL;

	while (puts("ready") > 0 && !fflush(stdout) && fgets(path, sizeof(path), stdin)) {
		path[strcspn(path, "\n")] = '\0';
		if (*path && library)
			dlclose(library);
		if (*path)
			library = dlopen(path, RTLD_NOW);
		must(library && request(dlsym(library, "work")) == 1, path);
	}
	return 0;
}
