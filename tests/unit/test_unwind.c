#include <alloca.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "own_binary.h"

#include "binary/kallsyms.h"
#include "binary/unwind.h"

#define FRAME __attribute__((noinline, no_sanitize_address))
#define NO_TAIL_CALL() __asm__ volatile("")

static struct stack_copy copy;
static char copied[64 << 10];
static const char *stack_top;

static FRAME void take_copy(void)
{
	__asm__ volatile("lea 0(%%rip),%%rax\nmov %%rax,%0\nmov %%rsp,%1\nmov %%rbp,%2"
			 : "=m"(copy.ip), "=m"(copy.sp), "=m"(copy.bp)
			 :
			 : "rax");
	copy.pid = getpid();
	copy.bytes = copied;
	copy.size = MIN((uintptr_t)stack_top - copy.sp, sizeof(copied));
	for (size_t i = 0; i < copy.size; i++)
		copied[i] = ((volatile char *)copy.sp)[i];
}

static FRAME void handler(int signal G_GNUC_UNUSED)
{
	take_copy();
	NO_TAIL_CALL();
}

static FRAME void with_alloca(void (*inner)(void))
{
	volatile char *room = alloca(getpid() % 64 + 1);

	room[0] = 0;
	inner();
	NO_TAIL_CALL();
}

static FRAME void realigned(void (*inner)(void))
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *room = alloca(getpid() % 64 + 1);

	__asm__ volatile("" : : "r"(aligned), "r"(room));
	with_alloca(inner);
	NO_TAIL_CALL();
}

static FRAME void raise_signal(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

/* The named frames in this program, innermost first. */
static char *own_frames(struct unwinder *unwinder)
{
	struct frame frames[MAX_STACK_FRAMES];
	size_t count = unwind_user(unwinder, &copy, frames, G_N_ELEMENTS(frames));
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		if (frames[i].function && strcmp(frames[i].module, frames[0].module) == 0)
			g_string_append_printf(names, "%s ", frames[i].function);
	}
	unwind_release_frames(frames, count);
	return g_string_free(names, false);
}

static void test_frames_of_every_shape_are_unwound(void **state G_GNUC_UNUSED)
{
	g_autoptr(Unwinder) unwinder = unwinder_new();

	realigned(raise_signal);

	g_autofree char *names = own_frames(unwinder);

	assert_contains(names, "take_copy handler ");
	assert_contains(names, "raise_signal with_alloca realigned "
			       "test_frames_of_every_shape_are_unwound main ");
}

/* No unwind tables. Its slots hold a stale return address, and its last call never returns. */
void untabled(void (*inner)(void));
__asm__(".pushsection .text\n.type untabled, @function\nuntabled:\n"
	"push %rbp\nlea 1f(%rip),%rbp\npush %rbp\npush %rbp\ncall *%rdi\n"
	"1: xor %eax,%eax\njz 2f\ncall abort@PLT\n.size untabled, . - untabled\nret\n"
	"2: add $16,%rsp\npop %rbp\nret\n.popsection\n");

static FRAME void through_untabled(void)
{
	untabled(take_copy);
	NO_TAIL_CALL();
}

static void test_code_without_tables_is_unwound_by_its_instructions(void **state G_GNUC_UNUSED)
{
	g_autoptr(Unwinder) unwinder = unwinder_new();

	with_alloca(through_untabled);

	g_autofree char *names = own_frames(unwinder);

	assert_contains(names, "take_copy untabled through_untabled with_alloca test_code_without");
}

static void test_a_short_copy_gives_the_inner_frames_and_no_guesses(void **state G_GNUC_UNUSED)
{
	g_autoptr(Unwinder) unwinder = unwinder_new();

	realigned(take_copy);

	g_autofree char *whole = own_frames(unwinder);

	assert_contains(whole, "take_copy with_alloca realigned ");
	for (; copy.size > 0; copy.size--) {
		g_autofree char *part = own_frames(unwinder);

		assert_true(g_str_has_prefix(whole, part));
	}
}

static void test_names_outlive_the_process(void **state G_GNUC_UNUSED)
{
	g_autoptr(Unwinder) unwinder = unwinder_new();

	with_alloca(take_copy);
	copy.pid = fork();
	if (copy.pid == 0)
		_exit(pause());
	unwinder_watch(unwinder, copy.pid);
	kill(copy.pid, SIGKILL);
	waitpid(copy.pid, NULL, 0);

	g_autofree char *kept = own_frames(unwinder);

	assert_contains(kept, "take_copy with_alloca ");
	unwinder_forget(unwinder, copy.pid);

	g_autofree char *forgotten = own_frames(unwinder);

	assert_string_equal(forgotten, "");
}

static void test_a_kernel_address_between_functions_has_no_name(void **state G_GNUC_UNUSED)
{
	g_autofree char *path = NULL;

	close(g_file_open_tmp(NULL, &path, NULL));
	g_file_set_contents(path,
			    "ffffffffc0000000 t nvme_poll\t[nvme]\nffffffff81000000 T schedule\n"
			    "ffffffff81000100 t io_wait.isra.0\nffffffff81000200 T _etext\n"
			    "ffffffff81000300 D jiffies\nffffffffc1000000 t xfs_sync\t[xfs]\n",
			    -1, NULL);

	struct kallsyms *kallsyms = kallsyms_read(path);

	g_unlink(path);
	assert_string_equal(kallsyms_name(kallsyms, 0xffffffff810000ff), "schedule");
	assert_string_equal(kallsyms_name(kallsyms, 0xffffffff81000100), "io_wait");
	assert_null(kallsyms_name(kallsyms, 0xffffffff81000210));
	assert_null(kallsyms_name(kallsyms, 0xffffffffc0800000));
	assert_null(kallsyms_name(kallsyms, 0x1000));
	kallsyms_free(kallsyms);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_frames_of_every_shape_are_unwound),
		cmocka_unit_test(test_code_without_tables_is_unwound_by_its_instructions),
		cmocka_unit_test(test_a_short_copy_gives_the_inner_frames_and_no_guesses),
		cmocka_unit_test(test_names_outlive_the_process),
		cmocka_unit_test(test_a_kernel_address_between_functions_has_no_name),
	};

	stack_top = (const char *)argv;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
