/* With this in LD_PRELOAD, a program stops itself with its libraries loaded, before its main(). */
#include <signal.h>

__attribute__((constructor)) static void stop(void)
{
	raise(SIGSTOP);
}
