#include "exporter/views/wording.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum span_role span_role(const struct span *span)
{
	const char *kind = attr_text(span->attrs, "waitspan.kind") ?: "";

	if (!strcmp(kind, "wait"))
		return ROLE_WAIT;
	if (!strcmp(kind, "work"))
		return ROLE_WORK;
	return strcmp(kind, "handoff") ? ROLE_CALL : ROLE_HANDOFF;
}

const char *span_thread(const struct trace *trace, const struct span *span)
{
	if (span->lane != NO_INDEX)
		return trace_lane(trace, span->lane)->name;
	return attr_text(span->attrs, "thread.name");
}

const char *span_process(const struct trace *trace, const struct span *span)
{
	return trace_resource(trace, span->resource)->label ?: "";
}

static bool root_says(const struct trace *trace, const char *key, bool flag)
{
	const struct attr *attr = attr_find(trace_span(trace, 0)->attrs, key);

	return attr && attr->type == ATTR_BOOL && attr->flag == flag;
}

bool trace_is_incomplete(const struct trace *trace)
{
	return root_says(trace, "waitspan.complete", false);
}

bool trace_is_unfinished(const struct trace *trace)
{
	return root_says(trace, "waitspan.unfinished", true);
}

const char *function_short_name(const char *name)
{
	const char *last = name, *before = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && at[0] == ':' && at[1] == ':') {
			before = last;
			last = ++at + 1;
		}
	}
	return before;
}

const char *group_by_name(enum group_by group_by)
{
	static const char *const names[] = { "activity", "worker", "operator" };

	return names[group_by];
}

const char *count_format(uint64_t count, char buffer[COUNT_TEXT_SIZE])
{
	char digits[COUNT_TEXT_SIZE];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = buffer;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	*out = '\0';
	return buffer;
}
