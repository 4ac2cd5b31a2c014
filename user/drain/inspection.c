#include "drain/inspection.h"

#include <fcntl.h>
#include <unistd.h>

#include "bpf/events.h"
#include "drain/reading.h"

void finish_text(const struct spec_field *field, char *text)
{
	static const char mark[] = "…";
	bool is_cut = field->redacted && strlen(text) == K_TEXT_SIZE - 1;

	field_redact(field, text);
	if (is_cut)
		memcpy(text + MIN(strlen(text), K_TEXT_SIZE - sizeof(mark)), mark, sizeof(mark));
}

static char *read_text(struct reading *reading, const struct spec_field *field, uint64_t value)
{
	char *text = field->exprs->is_text ? reading_text(reading, value, K_TEXT_SIZE) : NULL;

	if (text)
		finish_text(field, text);
	return text ?: g_strdup(field_number_name(field, value));
}

/* The first line that has a value for a finding wins. */
static void read_finding(struct reading *reading, const struct spec_field *field,
			 struct inspection_job *job)
{
	struct inspection_event *found = &job->found;
	const char **text = g_str_equal(field->name, "statement") ? &found->statement
			    : g_str_equal(field->name, "state")   ? &found->state
			    : g_str_equal(field->name, "awaited") ? &found->awaited
								  : NULL;
	uint64_t *id = g_str_equal(field->name, "session")  ? &found->session
		       : g_str_equal(field->name, "holder") ? &found->holder
							    : NULL;
	uint64_t value;

	if ((text && *text) || (id && *id) || !reading_number(reading, field->exprs, &value))
		return;
	if (text)
		*text = read_text(reading, field, value);
	else if (id)
		*id = value;
	else if (g_str_equal(field->name, "still_held"))
		job->is_held |= value != 0;
	else
		found->holder_in_transaction |= value != 0;
}

static void inspect(struct job *job, struct unwinder *unwinder)
{
	struct inspection_job *self = (struct inspection_job *)job;
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", self->tid);
	g_autoptr(GArray) modules = job->may_touch ? unwinder_modules(unwinder, job->pid) : NULL;

	if (!modules || !modules->len)
		return;

	struct reading reading = { open(path, O_RDONLY | O_CLOEXEC), modules,
				   .argument = self->argument };

	if (reading.memory < 0)
		return;
	array_each(const struct spec_line, line, profile_inspections(self->profile))
		if (g_str_equal(line->function, self->name) &&
		    reading_holds(&reading, line->conditions, line->n_conditions))
			for (unsigned i = 0; i < line->n_fields; i++)
				read_finding(&reading, &line->fields[i], self);
	if (self->was_held && !self->is_held)
		self->found.holder = HOLDER_GONE;
	close(reading.memory);
	reading_clear(&reading);
}

static void clear_inspection(struct job *job)
{
	struct inspection_event *found = &((struct inspection_job *)job)->found;

	g_free((char *)found->statement);
	g_free((char *)found->state);
	g_free((char *)found->awaited);
}

struct inspection_job *inspection_job_new(const struct profile *profile, const char *name,
					  pid_t pid, uint32_t tid, uint64_t argument)
{
	struct inspection_job *self =
		job_new(sizeof(*self),
			&(struct job){ .pid = pid, .run = inspect, .clear = clear_inspection });

	self->profile = profile;
	self->name = name;
	self->tid = tid;
	self->argument = argument;
	return self;
}

struct inspection_job *inspection_job_again(const struct inspection_job *earlier)
{
	struct inspection_job *self = inspection_job_new(
		earlier->profile, earlier->name, earlier->job.pid, earlier->tid, earlier->argument);

	self->was_held = earlier->is_held;
	return self;
}
