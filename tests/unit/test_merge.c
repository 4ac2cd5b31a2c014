/* Recordings of hosts whose clocks disagree, merged. */
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include "record/merge.h"
#include "record/recorder.h"

#undef fail
#include <cmocka.h>

#define HOSTS 4
#define EPOCH (1700000000 * SECOND)
#define LATENCY (40 * MICROSECOND)

struct host {
	nanos_t error; /* of its wall clock */
	double drift;
	char *path;
	int fd;
	struct recorder *recorder;
};

/* Messages go round the hosts, and straight back. */
struct cluster {
	struct host hosts[HOSTS];
	bool by_tcp;
	uint32_t values; /* how many the keys have, if they are reused */
	uint32_t messages;
	nanos_t spacing;
	/* What the merge gave. */
	nanos_t *sent, *received, last;
};

static char notices[2048];

static void keep_notice(const char *message)
{
	g_strlcat(notices, message, sizeof(notices));
}

static void emit(struct cluster *cluster, int index, nanos_t true_time, struct event event)
{
	const struct host *host = &cluster->hosts[index];
	nanos_t ticked = true_time + (nanos_t)((double)true_time * host->drift);

	event.time = (index + 1) * SECOND * 1000 + ticked;
	if (event.type == EVENT_TICK)
		event.tick.wall_time = EPOCH + ticked + host->error;
	recorder_append(&event, host->recorder);
}

static void start_host(struct cluster *cluster, int index)
{
	static const struct probe_line line = { .role = ROLE_MARK };
	static const struct probe_field fields[] = { { FIELD_SEND, 0, "op", NULL },
						     { FIELD_RECV, 0, "op", NULL } };
	struct host *host = &cluster->hosts[index];
	struct probe probe = {
		.name = "pass", .n_lines = 1, .n_fields = 2, .lines = &line, .fields = fields
	};

	host->fd = g_file_open_tmp("host-XXXXXX.wspan", &host->path, NULL);
	host->recorder = recorder_new(host->fd, &(struct recorder_options){ .may_wait = true });
	emit(cluster, index, 0,
	     (struct event){ .type = EVENT_START, .start = { "host", "test", MODE_ROOTS, true } });
	emit(cluster, index, 0, (struct event){ .type = EVENT_TICK });
	emit(cluster, index, 0, (struct event){ .type = EVENT_PROBE, .probe = probe });
}

/* The thread id carries the message's number, for the test alone. */
static void emit_end(struct cluster *cluster, int host, nanos_t time, uint32_t number, bool send)
{
	struct value value = { !send, VALUE_NUMBER,
			       .number = cluster->values ? number % cluster->values : number };
	struct event event = { .tid = number + 1,
			       .type = EVENT_ENTER,
			       .call = { .lines = 1, .n_values = 1, .values = &value } };

	if (cluster->by_tcp) {
		event.type = send ? EVENT_SEND : EVENT_RECEIVE;
		event.message = (struct message_event){ send ? 7 : 8, send ? 8 : 7, 100 * number,
							100, .flags = MESSAGE_POSITIONED };
	}
	emit(cluster, host, time, event);
}

static void record(struct cluster *cluster)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int i = 0; i < HOSTS; i++)
		start_host(cluster, i);
	for (uint32_t n = 0; n < cluster->messages; n++) {
		nanos_t sent = (n + 1) * cluster->spacing;
		nanos_t delay = LATENCY + g_rand_int_range(random, 0, 100) * MICROSECOND;

		emit_end(cluster, (n / 2 + n % 2) % HOSTS, sent, n, true);
		emit_end(cluster, (n / 2 + 1 - n % 2) % HOSTS, sent + delay, n, false);
	}
	for (struct host *host = cluster->hosts; host < cluster->hosts + HOSTS; host++) {
		assert_true(recorder_finish(host->recorder, NULL));
		recorder_free(host->recorder);
		close(host->fd);
	}
}

static void take(const struct event *event, void *context)
{
	struct cluster *cluster = context;
	bool send = event->type == EVENT_SEND ||
		    (event->type == EVENT_ENTER && event->call.values[0].field == 0);

	assert_true(event->time >= cluster->last);
	cluster->last = event->time;
	if (event->tid)
		(send ? cluster->sent : cluster->received)[event->tid - 1] = event->time;
}

/* Returns how far any send was put from its true time, having checked that each came first. */
static nanos_t merge(struct cluster *cluster, bool expect_order)
{
	cluster->messages = cluster->messages ?: 800;
	cluster->spacing = cluster->spacing ?: MILLISECOND;
	g_autofree nanos_t *sent = cluster->sent = g_new0(nanos_t, cluster->messages);
	g_autofree nanos_t *received = cluster->received = g_new0(nanos_t, cluster->messages);
	char *paths[HOSTS];
	nanos_t worst = 0;

	record(cluster);
	for (int i = 0; i < HOSTS; i++)
		paths[i] = cluster->hosts[i].path;
	*notices = '\0';
	assert_true(recordings_merge(paths, HOSTS, take, cluster, keep_notice, NULL));
	for (int i = 0; i < HOSTS; i++) {
		g_unlink(paths[i]);
		g_free(paths[i]);
	}
	for (uint32_t n = 0; n < cluster->messages; n++) {
		assert_true(!expect_order || sent[n] < received[n]);
		worst = MAX(worst, ABS(sent[n] - EPOCH - (n + 1) * cluster->spacing));
	}
	return worst;
}

static void test_clocks_that_no_message_contradicts_are_left_alone(G_GNUC_UNUSED void **state)
{
	assert_int_equal(merge(&(struct cluster){ 0 }, true), 0);
	assert_string_equal(notices, "");
}

static void test_the_one_wrong_clock_is_corrected_by_keys_or_by_tcp(G_GNUC_UNUSED void **state)
{
	for (int i = 0; i < 2 * HOSTS; i++) {
		struct cluster cluster = { .by_tcp = i >= HOSTS };

		cluster.hosts[i % HOSTS].error = (i % 2 ? 50 : -50) * MILLISECOND;
		assert_in_range(merge(&cluster, true), 0, 5 * MICROSECOND);
		assert_non_null(strstr(notices, i % 2 ? "50.0 ms ahead" : "50.0 ms behind"));
	}
}

static void test_drifting_clocks_are_followed_for_minutes(G_GNUC_UNUSED void **state)
{
	struct cluster cluster = {
		.hosts = { [1] = { 3 * SECOND, 50e-6 }, [2] = { -20 * MILLISECOND, -30e-6 } },
		.messages = 20000,
		.spacing = 10 * MILLISECOND,
	};

	merge(&cluster, true);
	assert_null(strstr(notices, "no correction"));
}

static void test_reused_values_are_not_trusted_to_move_a_clock(G_GNUC_UNUSED void **state)
{
	struct cluster cluster = { .hosts[1].error = 50 * MILLISECOND, .values = 10 };

	assert_int_equal(merge(&cluster, false), 50 * MILLISECOND);
	assert_non_null(strstr(notices, "shares no messages"));
}

static void test_same_file_twice_is_refused(G_GNUC_UNUSED void **state)
{
	struct cluster cluster = { 0 };
	g_autoptr(GError) error = NULL;

	record(&cluster);
	char *paths[] = { cluster.hosts[0].path, cluster.hosts[1].path, cluster.hosts[0].path };

	assert_false(recordings_merge(paths, 3, take, &cluster, keep_notice, &error));
	assert_non_null(strstr(error->message, "is given twice"));
	for (int i = 0; i < HOSTS; i++) {
		g_unlink(cluster.hosts[i].path);
		g_free(cluster.hosts[i].path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_clocks_that_no_message_contradicts_are_left_alone),
		cmocka_unit_test(test_the_one_wrong_clock_is_corrected_by_keys_or_by_tcp),
		cmocka_unit_test(test_drifting_clocks_are_followed_for_minutes),
		cmocka_unit_test(test_reused_values_are_not_trusted_to_move_a_clock),
		cmocka_unit_test(test_same_file_twice_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
