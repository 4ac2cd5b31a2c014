#include "exporter/participation_csv.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "exporter/views/wording.h"

/* Names come from the traced program, and a spreadsheet would run one that reads as a formula. */
static void write_name(FILE *file, const char *name)
{
	g_autofree char *printable = text_printable(name);
	g_autoptr(GString) cell = g_string_new(printable);
	char first = printable[strspn(printable, " ")];

	if (first && strchr("=+-@", first))
		g_string_prepend_c(cell, '\'');
	g_string_replace(cell, "\"", "\"\"", 0);
	fprintf(file, strpbrk(cell->str, "\",;") ? "\"%s\"" : "%s", cell->str);
}

static void csv_add(struct sink *sink G_GNUC_UNUSED, struct trace *trace G_GNUC_UNUSED)
{
}

static void csv_write(struct sink *sink G_GNUC_UNUSED, const struct overview *overview, FILE *file)
{
	fputs("window_start_ns,group_by,group,participation,time_share\n", file);
	array_each(const struct participation, row, overview->participation) {
		char participation[G_ASCII_DTOSTR_BUF_SIZE], time_share[G_ASCII_DTOSTR_BUF_SIZE];

		g_ascii_formatd(participation, sizeof(participation), "%.9f", row->participation);
		g_ascii_formatd(time_share, sizeof(time_share), "%.9f", row->time_share);
		fprintf(file, "%" PRId64 ",%s,", row->window_start, group_by_name(row->group_by));
		write_name(file, row->group);
		fprintf(file, ",%s,%s\n", participation, time_share);
	}
}

static void csv_free(struct sink *sink)
{
	g_free(sink);
}

struct sink *participation_csv_sink(FILE *file)
{
	struct sink sink = { csv_add, sink_write_last, csv_write, file, .free = csv_free };

	return g_memdup2(&sink, sizeof(sink));
}
