#include "summary/flame.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define ENTRY_OVERHEAD 64

struct flame {
	GHashTable *weights; /* nanos_t by stack, whose frames each end in a newline */
	size_t bytes;
};

struct flame *flame_new(void)
{
	struct flame *flame = g_new0(struct flame, 1);

	flame->weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return flame;
}

void flame_free(struct flame *flame)
{
	g_hash_table_unref(flame->weights);
	g_free(flame);
}

static void append_frame(GString *stack, const char *name)
{
	size_t start = stack->len;

	g_string_append(stack, name);
	g_strdelimit(stack->str + start, "\n", ' ');
	g_string_append_c(stack, '\n');
}

/* Returns the innermost frame. Waits are left out: what follows one says what it was for. */
static const char *append_spans(GString *stack, const struct trace *trace, uint32_t index)
{
	const char *names[FLAME_MAX_SPANS];
	size_t count = 0;

	for (; index && index != NO_INDEX && count + 1 < FLAME_MAX_SPANS;
	     index = trace_span(trace, index)->parent)
		if (trace_span(trace, index)->role != SPAN_ROLE_WAIT)
			names[count++] = trace_span(trace, index)->name;
	names[count++] = trace_span(trace, 0)->name;
	while (count)
		append_frame(stack, names[--count]);
	return names[0];
}

/* The sampled functions inside the innermost probed call; all of them if it is not among them. */
static void append_sampled(GString *stack, const struct step *step, const char *call)
{
	g_auto(GStrv) frames = g_strsplit(step->stack ?: step->function ?: "", "\n", -1);
	char **first = frames;

	for (char **frame = frames; *frame; frame++)
		if (!strcmp(function_short_name(*frame), function_short_name(call)))
			first = frame + 1;
	for (; *first; first++)
		if (**first)
			append_frame(stack, *first);
}

static nanos_t *weight_of(struct flame *flame, GString *stack, enum activity activity)
{
	nanos_t *weight = g_hash_table_lookup(flame->weights, stack->str);

	if (!weight && flame->bytes + stack->len > FLAME_MAX_BYTES) {
		g_string_printf(stack, "(other stacks)\n[%s]", activity_name(activity));
		weight = g_hash_table_lookup(flame->weights, stack->str);
	}
	if (!weight) {
		weight = g_new0(nanos_t, 1);
		g_hash_table_insert(flame->weights, g_strdup(stack->str), weight);
		flame->bytes += stack->len + ENTRY_OVERHEAD;
	}
	return weight;
}

void flame_add(struct flame *flame, const struct trace *trace)
{
	g_autoptr(GString) stack = g_string_new(NULL);

	array_each(const struct step, step, trace->steps) {
		if (step->end <= step->start)
			continue;
		g_string_truncate(stack, 0);
		append_sampled(stack, step, append_spans(stack, trace, step->span));
		g_string_append_printf(stack, "[%s]", activity_name(step->activity));
		nanos_t *weight = weight_of(flame, stack, step->activity);

		if (__builtin_add_overflow(*weight, step->end - step->start, weight))
			*weight = INT64_MAX;
	}
}

char *flame_folded(const struct flame *flame)
{
	g_autoptr(GList) stacks =
		g_list_sort(g_hash_table_get_keys(flame->weights), (GCompareFunc)strcmp);
	GString *out = g_string_new(NULL);

	for (GList *item = stacks; item; item = item->next) {
		g_autofree char *stack = g_strdup(item->data);
		/* The format has no escape for its separator. */
		g_autofree char *line =
			text_printable(g_strdelimit(g_strdelimit(stack, ";", ':'), "\n", ';'));

		g_string_append_printf(out, "%s %" PRId64 "\n", line,
				       *(nanos_t *)g_hash_table_lookup(flame->weights, item->data));
	}
	return g_string_free(out, FALSE);
}
