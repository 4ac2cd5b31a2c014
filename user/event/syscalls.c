#include "event/syscalls.h"

#include "event/event.h"

#define NAME_AND_CLASS(number, name, class, traits) [number] = { #name, class },

static const struct {
	const char *name;
	enum syscall_class class;
} syscalls[MAX_SYSCALLS] = { SYSCALL_TABLE(NAME_AND_CLASS) };

static bool listed(int number)
{
	return number >= 0 && number < (int)G_N_ELEMENTS(syscalls) && syscalls[number].name;
}

enum syscall_class syscall_class(int number)
{
	return listed(number) ? syscalls[number].class : CLASS_OTHER;
}

const char *syscall_name(int number)
{
	if (number == NO_SYSCALL)
		return NULL;
	return listed(number) ? syscalls[number].name : "syscall";
}
