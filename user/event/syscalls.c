#include "event/syscalls.h"

#include "event/event.h"

#define DESCRIBE(number, name, class, traits) [number] = { #name, class, traits },

static const struct {
	const char *name;
	enum syscall_class class;
	unsigned traits;
} syscalls[MAX_SYSCALLS] = { SYSCALL_TABLE(DESCRIBE) };

static bool listed(int number)
{
	return number >= 0 && number < (int)G_N_ELEMENTS(syscalls) && syscalls[number].name;
}

enum syscall_class syscall_class(int number)
{
	return listed(number) ? syscalls[number].class : CLASS_OTHER;
}

bool syscall_reads(int number)
{
	return listed(number) && syscalls[number].traits & READS;
}

const char *syscall_name(int number)
{
	if (number == NO_SYSCALL)
		return NULL;
	return listed(number) ? syscalls[number].name : "syscall";
}
