/*
 * The floor: what the kernel charges for BPF programs that do nothing. It prints one line once it
 * is attached, and stays until it is ended.
 *
 *   bench_floor uprobes PID FUNCTION...   at the sites that waitspan would choose, or for
 *                                         entry:FUNCTION at the entry alone; prints how many
 *   bench_floor tracepoints NAME...       on those that this kernel has; prints how many
 *   bench_floor statistics                has the kernel time every BPF program meanwhile
 */
#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "attach/links.h"
#include "binary/lookup.h"
#include "binary/plan.h"

static int load_empty(enum bpf_prog_type type, const char *name, enum bpf_attach_type attach)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach);
	int program =
		bpf_prog_load(type, name, "GPL", return_zero, G_N_ELEMENTS(return_zero), &options);

	if (program < 0)
		err(1, "cannot load a BPF program");
	return program;
}

static unsigned probe_function(const struct kernel *kernel, pid_t pid, GArray *modules,
			       const char *name)
{
	GError *error = NULL;
	bool is_point = g_str_has_prefix(name, "entry:");
	GPtrArray *functions =
		lookup_functions(modules, NULL, is_point ? strchr(name, ':') + 1 : name, &error);
	const struct function *function = functions && functions->len ? functions->pdata[0] : NULL;
	GArray *sites =
		function ? plan_function(function, is_point ? PLAN_ENTRY_ONLY : 0, &error) : NULL;

	if (!sites)
		errx(1, "%s: %s", name, error ? error->message : "no such function");
	g_autofree uint64_t *offsets = g_new(uint64_t, sites->len);
	g_autofree uint64_t *zeros = g_new0(uint64_t, sites->len);
	struct link_request request = { function->binary, pid, sites->len, offsets, zeros, zeros };

	for (guint i = 0; i < sites->len; i++)
		offsets[i] = g_array_index(sites, struct site, i).offset;
	if (!link_open(kernel, &request))
		err(1, "cannot probe %s", name);
	return sites->len;
}

static unsigned attach_uprobes(pid_t pid, char **names)
{
	GError *error = NULL;
	struct kernel kernel = { 0 };
	GArray *modules = modules_of_process(binary_cache_new(), pid, &error);
	unsigned n_sites = 0;

	if (!modules || !kernel_detect(&kernel.options.features, &error))
		errx(1, "%s", error->message);
	kernel.uprobe_fd =
		load_empty(BPF_PROG_TYPE_KPROBE, "floor",
			   kernel.options.features.uprobe_multi ? ATTACH_UPROBE_MULTI : 0);
	for (; *names; names++)
		n_sites += probe_function(&kernel, pid, modules, *names);
	return n_sites;
}

static unsigned attach_tracepoints(char **names)
{
	unsigned attached = 0;

	for (; *names; names++) {
		if (bpf_raw_tracepoint_open(
			    *names, load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, *names, 0)) >= 0)
			attached++;
		else if (errno != ENOENT)
			err(1, "cannot attach to %s", *names);
	}
	return attached;
}

int main(int argc, char **argv)
{
	/* A shell's background job inherits an ignored interrupt. */
	signal(SIGINT, SIG_DFL);
	if (argc > 3 && !strcmp(argv[1], "uprobes"))
		printf("%u\n", attach_uprobes(atoi(argv[2]), argv + 3));
	else if (argc > 2 && !strcmp(argv[1], "tracepoints"))
		printf("%u\n", attach_tracepoints(argv + 2));
	else if (argc != 2 || strcmp(argv[1], "statistics") != 0)
		errx(2, "usage: bench_floor uprobes PID FUNCTION... | tracepoints NAME... | "
			"statistics");
	else if (bpf_enable_stats(BPF_STATS_RUN_TIME) >= 0)
		puts("on");
	else
		err(1, "cannot turn on BPF statistics");
	fflush(stdout);
	pause();
	return 0;
}
