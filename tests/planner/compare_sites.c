/*
 * compare_sites BPF_OBJECT PID [spoil]
 *
 * Probes every function of a process's program twice, by its cheap plan and by its plain one, and
 * checks hit by hit that they agree. It prints "attached", and its findings as JSON once standard
 * input ends. Stop the process around both moments, or a pair may be cut in half.
 * With "spoil", it negates the conditions, to show that a wrong plan would be noticed.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "binary/lookup.h"
#include "binary/plan.h"
#include "compare_sites.h"

#define ATTACH_UPROBE_MULTI 48 /* newer than the oldest libbpf that we build with */

static GArray *offsets, *cookies;
static bool spoil;

static void add_site(const struct site *site, unsigned function, enum pair_kind kind,
		     bool is_second)
{
	union site_cookie cookie = { 0 };

	cookie.function = function;
	cookie.frame_offset = site->frame_offset;
	cookie.frame_in_bp = site->frame_base == FRAME_BP;
	cookie.condition = kind == PAIR_EXIT ? site->condition ^ spoil : SITE_ALWAYS;
	cookie.kind = kind;
	cookie.is_second = is_second;
	g_array_append_val(offsets, site->offset);
	g_array_append_val(cookies, cookie.bits);
}

static void add_returns_missing_from(const GArray *sites, const GArray *others, unsigned function,
				     bool is_second)
{
	array_each(const struct site, site, sites) {
		bool shared = false;

		array_each(const struct site, other, others)
			shared |= other->address == site->address && other->exit == SITE_RETURNS;
		if (site->exit == SITE_RETURNS && !shared)
			add_site(site, function, PAIR_EXIT, is_second);
	}
}

static void add_function(const struct function *function, unsigned number)
{
	g_autoptr(GArray) cheap = plan_function(function, 0, NULL);
	g_autoptr(GArray) plain = plan_function(function, PLAN_PLAIN, NULL);

	if (!cheap || !plain)
		return;

	const struct site *first = &g_array_index(plain, struct site, 0);
	const struct site *slid = &g_array_index(cheap, struct site, 0);

	if (first->address != slid->address) {
		add_site(first, number, PAIR_ENTRY, false);
		add_site(slid, number, PAIR_ENTRY, true);
	}
	add_returns_missing_from(cheap, plain, number, false);
	add_returns_missing_from(plain, cheap, number, true);
}

static void attach(struct bpf_object *object, const struct binary *binary, pid_t pid)
{
	struct bpf_program *program = bpf_object__find_program_by_name(object, "compare");

	bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	if (bpf_object__load(object) != 0)
		err(1, "cannot load the BPF program");

	struct {
		__u32 program, target, attach_type, link_flags;
		__u64 path, offsets, semaphores, cookies;
		__u32 count, flags, pid, padding;
	} link = {
		.program = bpf_program__fd(program),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)binary_attach_path(binary),
		.offsets = (uintptr_t)offsets->data,
		.cookies = (uintptr_t)cookies->data,
		.count = offsets->len,
		.pid = pid,
	};

	if (syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link)) < 0)
		err(1, "cannot attach by uprobe_multi");
}

static void report(struct bpf_object *object, const GPtrArray *functions)
{
	int tallies = bpf_object__find_map_fd_by_name(object, "tallies");
	int unpaired = bpf_object__find_map_fd_by_name(object, "unpaired");
	struct tally total = { 0 }, tally;
	unsigned n_run = 0, n_unpaired = 0;
	__u64 key[2] = { 0 };

	for (__u32 i = 0; i < functions->len && bpf_map_lookup_elem(tallies, &i, &tally) == 0;
	     i++) {
		total.paired[PAIR_ENTRY] += tally.paired[PAIR_ENTRY];
		total.paired[PAIR_EXIT] += tally.paired[PAIR_EXIT];
		total.faults += tally.faults;
		n_run += tally.paired[PAIR_ENTRY] || tally.paired[PAIR_EXIT];
		if (tally.faults)
			warnx("%llu faults in %s", tally.faults,
			      function_name(functions->pdata[i]));
	}
	while (bpf_map_get_next_key(unpaired, key, key) == 0)
		n_unpaired++;
	printf("{\"sites\": %u, \"functions_run\": %u, \"entries\": %llu, \"exits\": %llu, "
	       "\"faults\": %llu, \"unpaired\": %u}\n",
	       offsets->len, n_run, total.paired[PAIR_ENTRY], total.paired[PAIR_EXIT], total.faults,
	       n_unpaired);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: compare_sites BPF_OBJECT PID [spoil]");

	pid_t pid = atoi(argv[2]);
	GError *error = NULL;
	GArray *modules = modules_of_process(binary_cache_new(), pid, &error);
	GPtrArray *functions = modules ? lookup_functions(modules, NULL, "*", &error) : NULL;
	struct bpf_object *object = bpf_object__open(argv[1]);

	if (!functions || !object || functions->len > MAX_COMPARED_FUNCTIONS)
		errx(1, "%s", error ? error->message : "no BPF object, or too many functions");
	spoil = argc > 3;
	offsets = g_array_new(false, false, sizeof(__u64));
	cookies = g_array_new(false, false, sizeof(__u64));
	for (unsigned i = 0; i < functions->len; i++)
		add_function(functions->pdata[i], i);
	attach(object, g_array_index(modules, struct module, 0).binary, pid);
	puts("attached");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	report(object, functions);
	return 0;
}
