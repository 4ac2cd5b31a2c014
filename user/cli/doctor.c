/* waitspan doctor: what this kernel, these rights and this endpoint allow, found by trying them. */
#include <stdio.h>

#include "base/text.h"
#include "capture/checkup.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"

static void print_finding(const struct finding *finding)
{
	static const char *const labels[] = {
		[FINDING_GOOD] = "ok",
		[FINDING_LIMITED] = "limited",
		[FINDING_FATAL] = "FAILED",
	};
	g_auto(GStrv) lines = g_strsplit(finding->text, "\n", -1);

	for (char **line = lines; *line; line++) {
		g_autofree char *printable = text_printable(g_strchug(*line));
		bool is_first = line == lines;

		printf("%-8s %-14s %s\n", is_first ? labels[finding->grade] : "",
		       is_first ? finding->subject : "", printable);
	}
}

static void check_endpoint(const struct otlp_settings *settings, GArray *findings)
{
	g_autoptr(GError) error = NULL;

	if (!otlp_endpoint(settings))
		add_finding(findings, FINDING_GOOD, "endpoint",
			    "none is set; --otlp URL checks one");
	else if (otlp_check(settings, &error))
		add_finding(findings, FINDING_GOOD, "endpoint", "%s takes traces",
			    otlp_endpoint(settings));
	else
		add_finding(findings, FINDING_FATAL, "endpoint", "%s", error->message);
}

bool doctor_command(int argc, char **argv, GError **error)
{
	g_autofree char *endpoint = NULL, *protocol = NULL;
	const GOptionEntry entries[] = {
		TEXT_OPTION("otlp", 0, &endpoint, "URL", "Check this endpoint too"),
		TEXT_OPTION("otlp-protocol", 0, &protocol, "P", "As for trace"),
		{ 0 },
	};

	if (!parse_arguments(NULL, entries, &argc, &argv, error))
		return false;
	if (argc > 1)
		return fail_usage(error, "doctor takes no \"%s\"\n  for an endpoint: --otlp URL",
				  argv[1]);

	struct otlp_flags flags = { .endpoint = endpoint, .protocol = protocol, .live = true };
	g_autoptr(OtlpSettings) settings = otlp_settings_new(&flags, notice, error);

	if (!settings)
		return false;

	g_autoptr(GArray) findings = checkup();
	unsigned n_fatal = 0;

	check_endpoint(settings, findings);
	array_each(struct finding, finding, findings) {
		print_finding(finding);
		n_fatal += finding->grade == FINDING_FATAL;
	}
	return flush_stdout(error) && (!n_fatal || fail(error, "%u of the checks failed", n_fatal));
}
