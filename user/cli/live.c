/*
 * The screen is drawn below the cursor, which then goes back to its top. So a message takes its
 * place and stays in the scrollback, and a tracer that is killed leaves no terminal mode behind.
 */
#include "cli/live.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/queue.h"
#include "cli/messages.h"
#include "exporter/incident_feed.h"

#define ERASE_LINE "\033[2K"

struct live {
	const struct run *run;
	struct queue *screens; /* of overviews: at most one waits for the terminal */
	nanos_t due;
	struct incident_feed *feed; /* in place of a screen; or NULL */
	FILE *lines;                /* where the feed's go */
};

static bool is_capable_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static struct winsize terminal_size(FILE *stream)
{
	struct winsize size = { 0 };

	ioctl(fileno(stream), TIOCGWINSZ, &size);
	return size;
}

struct screen_options screen_options_for(FILE *stream, const struct options *options)
{
	const char *no_color = g_getenv("NO_COLOR");

	return (struct screen_options){
		.width = terminal_size(stream).ws_col ?: 80,
		.in_full = options->scope.request,
		.colour = is_capable_terminal(stream) && !(no_color && *no_color),
		.link_base = otlp_trace_link(options->otlp),
	};
}

/* A job in the background leaves the terminal to the shell. */
static void draw(const char *text)
{
	if (tcgetpgrp(STDOUT_FILENO) == getpgrp()) {
		fputs(text, stdout);
		fflush(stdout);
	}
}

static void paint(void *data, void *context)
{
	const struct live *live = context;
	g_autoptr(Overview) overview = data;
	struct screen_options options = screen_options_for(stdout, live->run->options);

	options.height = MAX(terminal_size(stdout).ws_row ?: 24, 2) - 1;
	options.live = true;
	g_autofree char *screen = screen_render(overview, &options);
	g_autoptr(GString) text = g_string_new(screen);
	unsigned rows = g_string_replace(text, "\n", "\n" ERASE_LINE, 0);

	g_string_prepend(text, "\r" ERASE_LINE);
	g_string_append_printf(text, ERASE_BELOW "\033[%uA", rows);
	draw(text->str);
}

static void print_incident(const struct incident *incident, bool has_ended, void *context)
{
	const struct live *live = context;
	g_autofree char *line =
		incident_line(incident, has_ended, otlp_trace_link(live->run->options->otlp));

	fprintf(live->lines, "%s\n", line);
	fflush(live->lines);
}

static void update_feed(void *data, void *context)
{
	g_autoptr(Overview) overview = data;

	incident_feed_update(((struct live *)context)->feed, overview, false);
}

struct live *live_start(const struct run *run, bool has_command)
{
	if (run->options->json || outputs_use_stdout(run->outputs) ||
	    (has_command && isatty(STDOUT_FILENO)))
		return NULL;
	struct live *live = g_new0(struct live, 1);

	live->run = run;
	live->lines = has_command ? stderr : stdout;
	live->feed = is_capable_terminal(stdout) ? NULL : incident_feed_new(print_incident, live);
	live->screens = queue_new(&(struct queue_options){
		.consume = live->feed ? update_feed : paint,
		.thread_name = "waitspan-screen",
		.context = live,
	});
	notices_erase_screen(!live->feed);
	return live;
}

void live_refresh(struct live *live)
{
	nanos_t now = clock_now();

	if (!live || now < live->due || queue_weight(live->screens))
		return;
	live->due = now + SECOND;
	queue_push(live->screens, run_overview(live->run, OVERVIEW_SO_FAR), 1, QUEUE_EXCEED);
}

void live_stop(struct live *live, const struct overview *last)
{
	if (!live)
		return;
	queue_finish(live->screens, NEVER);
	queue_free(live->screens);
	if (live->feed && last)
		incident_feed_update(live->feed, last, true);
	else if (!live->feed)
		draw(ERASE_BELOW);
	g_clear_pointer(&live->feed, incident_feed_free);
	notices_erase_screen(false);
	g_free(live);
}
