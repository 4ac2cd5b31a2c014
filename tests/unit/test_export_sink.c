/* The OTLP sink's threads, against a receiver in this process. Also run under ThreadSanitizer. */
#include <arpa/inet.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "exporter/otlp/otlp.h"
#include "sample_trace.h"

#undef fail
#include <cmocka.h>

struct rig {
	int listener;
	sem_t requested;
	bool hang;
	GThread *receiver;
	struct otlp_settings *settings;
	struct sink *sink;
};

static bool read_request(FILE *in)
{
	char line[256];
	long length = 0;

	while (fgets(line, sizeof(line), in) && *line != '\r')
		if (g_str_has_prefix(line, "Content-Length:"))
			length = strtol(strchr(line, ':') + 1, NULL, 10);
	while (length-- && !feof(in) && !ferror(in))
		fgetc(in);
	return !feof(in) && !ferror(in);
}

/* Unless it hangs, it is busy at every eighth request. */
static void *receive(void *context)
{
	struct rig *rig = context;
	int requests = 0;

	for (int fd; (fd = accept(rig->listener, NULL, NULL)) >= 0;) {
		FILE *in = fdopen(fd, "r");

		while (read_request(in)) {
			sem_post(&rig->requested);
			if (!rig->hang)
				dprintf(fd, "HTTP/1.1 %d -\r\nContent-Length: 0\r\n\r\n",
					++requests % 8 ? 200 : 503);
		}
		fclose(in);
	}
	return NULL;
}

static void ignore_notice(G_GNUC_UNUSED const char *message)
{
}

static void rig_start(struct rig *rig, struct otlp_flags flags)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	rig->listener = socket(AF_INET, SOCK_STREAM, 0);
	assert_false(bind(rig->listener, &address, size) || listen(rig->listener, 8) ||
		     getsockname(rig->listener, &address, &size));
	g_autofree char *url = g_strdup_printf("127.0.0.1:%d", ntohs(address.sin_port));

	flags.endpoint = url;
	sem_init(&rig->requested, 0, 0);
	rig->settings = otlp_settings_new(&flags, ignore_notice, NULL);
	rig->sink = otlp_sink_new(rig->settings);
	rig->receiver = g_thread_new("receiver", receive, rig);
}

static void rig_stop(struct rig *rig)
{
	rig->sink->free(rig->sink);
	otlp_settings_free(rig->settings);
	shutdown(rig->listener, SHUT_RDWR);
	g_thread_join(rig->receiver);
	close(rig->listener);
}

static void add_traces(struct sink *sink, int count)
{
	for (int i = 0; i < count; i++) {
		g_autoptr(Trace) trace = sample_trace(i, 5);

		sink->add(sink, trace);
		assert_in_range(sink->counts(sink).spans_exported, 0, 5 * (i + 1));
	}
}

static void test_report_loses_nothing_to_a_busy_backend(G_GNUC_UNUSED void **state)
{
	for (int simple = 0; simple < 2; simple++) {
		struct rig rig = { 0 };

		rig_start(&rig, (struct otlp_flags){ .export_mode = simple ? "simple" : "batch" });
		add_traces(rig.sink, simple ? 10 : 100);
		assert_true(rig.sink->finish(rig.sink, NULL, NULL));
		assert_int_equal(rig.sink->counts(rig.sink).spans_exported, simple ? 50 : 500);
		rig_stop(&rig);
	}
}

static void *cancel_once_requested(void *context)
{
	struct rig *rig = context;

	sem_wait(&rig->requested);
	rig->sink->cancel(rig->sink);
	return NULL;
}

static void test_cancel_ends_an_export_that_hangs_and_counts_it(G_GNUC_UNUSED void **state)
{
	for (int live = 0; live < 2; live++) {
		struct rig rig = { .hang = true };

		rig_start(&rig, (struct otlp_flags){ .live = live });
		GThread *canceller = g_thread_new("canceller", cancel_once_requested, &rig);

		add_traces(rig.sink, 100);
		assert_false(rig.sink->finish(rig.sink, NULL, NULL));
		assert_int_equal(rig.sink->counts(rig.sink).spans_dropped, 500);
		g_thread_join(canceller);
		rig_stop(&rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_report_loses_nothing_to_a_busy_backend),
		cmocka_unit_test(test_cancel_ends_an_export_that_hangs_and_counts_it),
	};

	clearenv();
	g_setenv("OTEL_BSP_MAX_QUEUE_SIZE", "40", TRUE);
	/* With no time limits, only cancelling can end a hang; the alarm tells if it does not. */
	g_setenv("OTEL_BSP_EXPORT_TIMEOUT", "0", TRUE);
	g_setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0", TRUE);
	g_setenv("WAITSPAN_SHUTDOWN_TIMEOUT", "0", TRUE);
	alarm(60);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
