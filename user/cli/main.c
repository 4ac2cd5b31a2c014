#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/messages.h"

static const struct subcommand {
	const char *name;
	command_fn *run;
	const char *arguments, *purpose;
} commands[] = {
	{ "trace", trace_command, "-p PID... | --name GLOB | --cgroup DIR | -- COMMAND...",
	  "explain the slow requests of running processes" },
	{ "watch", watch_command, "(-p PID... | --name GLOB | --cgroup DIR) --dir DIR",
	  "stay on at little cost, and trace only while something is slow" },
	{ "report", report_command, "FILE...", "do the same from files, without root" },
	{ "list", list_command, "(-p PID | FILE) [GLOB] | --profiles", "show what can be probed" },
	{ "spark", spark_command, "LOG [OUT]", "convert a Spark event log to an activity graph" },
	{ "doctor", doctor_command, "[--otlp URL]",
	  "show what this kernel, these rights and this endpoint allow" },
};

static void print_usage(FILE *to)
{
	fputs("waitspan tells why a request was slow.\n\n", to);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(to, "  waitspan %s %s\n      %s\n", commands[i].name, commands[i].arguments,
			commands[i].purpose);
	fputs("\n\"waitspan COMMAND --help\" lists a command's options.\n", to);
}

static bool run(int argc, char **argv, GError **error)
{
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_usage(stdout);
		return true;
	}
	if (!strcmp(argv[0], "--version")) {
		puts("waitspan " WAITSPAN_VERSION);
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv, error);
	return fail_usage(error, "no command \"%s\"\n  \"waitspan --help\" lists them", argv[0]);
}

static void ignore(int number G_GNUC_UNUSED)
{
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	setlocale(LC_CTYPE, "");
	/* The write fails instead. A traced command would inherit SIG_IGN, but not a handler. */
	signal(SIGPIPE, ignore);
	signal(SIGXFSZ, ignore);
	/* People and log rotation send these to daemons, and do not mean them to end. */
	signal(SIGUSR1, ignore);
	signal(SIGUSR2, ignore);
	if (argc < 2) {
		print_usage(stderr);
		return ERROR_USAGE;
	}
	if (run(argc - 1, argv + 1, &error) && flush_stdout(&error))
		return 0;
	notice(error->message);
	return g_error_matches(error, WAITSPAN_ERROR, ERROR_USAGE) ? ERROR_USAGE : ERROR_FAILED;
}
