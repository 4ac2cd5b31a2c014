#include "cli/trace_options.h"

#include <string.h>

#include "base/log.h"
#include "cli/messages.h"
#include "spec/profile.h"

#define N_ROLES (ROLE_END + 1)

/* "1,2,3", or "1 2 3" as a quoted $(pidof NAME) gives it. */
static bool add_pids(GArray *pids, const char *list, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", -1);

	for (char **word = words; *word; word++) {
		uint64_t number;

		if (!**word)
			continue;
		if (!g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &number, NULL))
			return fail_usage(error,
					  "\"%s\" is not a process id\n"
					  "  for a running program: -p $(pidof NAME)\n"
					  "  to start one, put -- before its command",
					  *word);
		pid_t pid = number;
		bool known = false;

		array_each(pid_t, other, pids)
			known |= *other == pid;
		if (!known)
			g_array_append_val(pids, pid);
	}
	return true;
}

static bool read_targets(struct trace_options *options, char **lists, char **operands,
			 GError **error)
{
	options->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (char **list = lists; list && *list; list++)
		if (!add_pids(options->pids, *list, error))
			return false;
	for (char **operand = operands; operand && *operand; operand++)
		if (!add_pids(options->pids, *operand, error))
			return false;
	options->capture.pids = (pid_t *)options->pids->data;
	options->capture.n_pids = options->pids->len;
	options->capture.cgroup = options->cgroup;

	options->capture.name = options->name;

	int kinds = !!options->pids->len + !!options->cgroup + !!options->name +
		    !!options->capture.command;

	if (kinds != 1 || (operands && !lists))
		return fail_usage(error,
				  "%s\n  give one of: -p PID..., --name GLOB, --cgroup DIR%s",
				  kinds > 1 ? "there is more than one kind of target"
					    : "there is nothing to trace",
				  options->shared.only ? "" : ", -- COMMAND...");
	return true;
}

static bool read_profiles(struct trace_options *options, char **names, char **const specs[N_ROLES],
			  GError **error)
{
	GPtrArray *profiles = options->capture.profiles;
	g_autoptr(Profile) own = profile_new();

	for (char **name = names; name && *name; name++) {
		if (g_str_equal(*name, "none") && !g_file_test(*name, G_FILE_TEST_EXISTS)) {
			options->capture.without_profiles = true;
			continue;
		}

		struct profile *profile = profile_load(*name, error);

		if (!profile)
			return false;
		options->shared.own_probes |= !profile->built_in;
		g_ptr_array_add(profiles, profile);
	}
	for (int role = 0; role < N_ROLES; role++)
		for (char **spec = specs[role]; spec && *spec; spec++)
			if (!profile_add_spec(own, role, *spec, error))
				return false;
	if (specs[ROLE_END] && !specs[ROLE_ROOT] && !names)
		return fail_usage(error, "--end closes a root, and there is none\n  add a --root");
	options->shared.own_probes |= own->lines->len > 0;
	if (own->lines->len)
		g_ptr_array_add(profiles, g_steal_pointer(&own));
	return true;
}

/* Takes the command off the end of the arguments. */
static char **split_command(int *argc, char **argv)
{
	for (int i = 1; i < *argc; i++) {
		if (!strcmp(argv[i], "--")) {
			*argc = i;
			return argv[i + 1] ? argv + i + 1 : NULL;
		}
	}
	return NULL;
}

bool trace_options_parse(struct trace_options *options, const GOptionEntry *more, int argc,
			 char **argv, GError **error)
{
	struct capture_options *capture = &options->capture;
	g_auto(GStrv) pids = NULL, operands = NULL, profiles = NULL;
	g_auto(GStrv) roots = NULL, spans = NULL, marks = NULL, ends = NULL;
	g_autofree char *overhead = NULL, *duty = NULL, *ring = NULL;
	gboolean force = FALSE, classic = FALSE, verbose = FALSE;
	uint64_t ring_kib = 0;
	const GOptionEntry own[] = {
		LIST_OPTION("pid", 'p', &pids, "PID...",
			    "Trace these processes and their children"),
		TEXT_OPTION("name", 0, &options->name, "GLOB",
			    "Trace every program of that name, now or later"),
		TEXT_OPTION("cgroup", 0, &options->cgroup, "DIR",
			    "Trace every process in a cgroup"),
		LIST_OPTION("root", 0, &roots, "SPEC", "A call that starts a request"),
		LIST_OPTION("span", 0, &spans, "SPEC", "A call to time"),
		LIST_OPTION("mark", 0, &marks, "SPEC", "A point to note"),
		LIST_OPTION("end", 0, &ends, "SPEC",
			    "Where a request ends, if not at its root's return"),
		LIST_OPTION("profile", 0, &profiles, "NAME|FILE", "A set of probes"),
		TEXT_OPTION("max-overhead", 0, &overhead, "N%",
			    "Back off when probes cost the target more (10%)"),
		TEXT_OPTION("duty", 0, &duty, "N%", "Probe calls only this part of the time"),
		FLAG_OPTION("force", 0, &force, "Probe in spite of signs that it may do harm"),
		FLAG_OPTION("classic-probes", 0, &classic, "Don't use uprobe_multi"),
		FLAG_OPTION("verbose", 'v', &verbose,
			    "Log what is matched, planned, attached and skipped"),
		TEXT_OPTION("ring-kib", 0, &ring, "N", "The size of the kernel's event buffer"),
		LIST_OPTION(G_OPTION_REMAINING, 0, &operands,
			    more ? "(-p PID... | --name GLOB | --cgroup DIR) --dir DIR"
				 : "-p PID... | --name GLOB | --cgroup DIR | -- COMMAND...",
			    NULL),
		{ 0 },
	};

	g_autoptr(GArray) entries = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));

	options_add_entries(&options->shared, entries, own);
	for (const GOptionEntry *entry = more; entry && entry->long_name; entry++)
		g_array_append_vals(entries, entry, 1);
	options->shared.live = true;
	capture->command = more ? NULL : split_command(&argc, argv);
	capture->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
	capture->notice = notice;
	if (!options_parse(&options->shared, NULL, (GOptionEntry *)(void *)entries->data, &argc,
			   &argv, error) ||
	    !parse_percent("--max-overhead", overhead, &capture->max_overhead, error) ||
	    !parse_percent("--duty", duty, &capture->duty, error) ||
	    !parse_count("--ring-kib", ring, 4, 1 << 20, &ring_kib, error))
		return false;
	if (verbose)
		log_enable(notice);
	capture->force = force;
	capture->classic_probes = classic;
	capture->ring_bytes = ring_kib << 10;
	return read_targets(options, pids, operands, error) &&
	       read_profiles(options, profiles,
			     (char **[]){ [ROLE_ROOT] = roots,
					  [ROLE_SPAN] = spans,
					  [ROLE_MARK] = marks,
					  [ROLE_END] = ends },
			     error);
}

void trace_options_clear(struct trace_options *options)
{
	options_clear(&options->shared);
	g_clear_pointer(&options->capture.profiles, g_ptr_array_unref);
	g_clear_pointer(&options->pids, g_array_unref);
	g_free(options->cgroup);
	g_free(options->name);
}
