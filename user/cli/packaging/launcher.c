/*
 * The "waitspan" of an archive: a static program that starts the real one with the loader and the
 * libraries that "bundle" put beside it.
 *
 * A program can't name its loader by a relative path. A script could start it, but a shell changes
 * the environment, and that must reach a traced command just as the user set it.
 */
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char *beside(const char *launcher, const char *name)
{
	char *copy = strdup(launcher), *path;

	if (!copy || asprintf(&path, "%s/%s", dirname(copy), name) < 0)
		err(1, "cannot start");
	free(copy);
	if (access(path, X_OK))
		err(1, "unpack the whole archive, and link to this file rather than copy it: %s",
		    path);
	return path;
}

int main(int argc, char **argv)
{
	char *self = realpath((const char *)getauxval(AT_EXECFN), NULL);

	if (!self)
		err(1, "cannot find its own file");
	/* The process is named after this file, so the loader is called "waitspan" too. */
	char *loader = beside(self, "lib/loader/waitspan");
	/* $ORIGIN is the program's folder, even if that has a colon in its name. */
	char *prefix[] = { loader,    "--library-path",
			   "$ORIGIN", "--argv0",
			   self,      beside(self, "lib/waitspan") };
	size_t n_prefix = sizeof(prefix) / sizeof(*prefix);
	char **arguments = calloc(n_prefix + argc + 1, sizeof(*arguments));

	if (!arguments)
		err(1, "cannot start");
	memcpy(arguments, prefix, sizeof(prefix));
	for (int i = 1; i < argc; i++)
		arguments[n_prefix + i - 1] = argv[i];
	execv(loader, arguments);
	err(1, "cannot run %s", loader);
}
