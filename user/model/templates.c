#include "model/templates.h"

#include <inttypes.h>

static bool is_named(const struct probe_field *field, const char *name, size_t length)
{
	return !strncmp(field->name, name, length) && !field->name[length];
}

static const struct value *own_value(const struct call *call, const char *name, size_t length)
{
	for (int i = call->n_attributes; i--;)
		if (is_named(&call->probe->probe.fields[call->attributes[i].field], name, length))
			return &call->attributes[i];
	return NULL;
}

static const struct value *value_of(const struct call *call, const char *name, size_t length)
{
	const struct request *outermost = call->is_root ? call->request->outermost : NULL;

	for (uint32_t i = outermost ? outermost->n_calls : 0; i--;) {
		const struct call *later = outermost->calls[i];
		const struct value *value =
			later->request == call->request && later->probe &&
					later->lines & later->probe->root_attr_lines
				? own_value(later, name, length)
				: NULL;

		if (value)
			return value;
	}
	return own_value(call, name, length);
}

static bool expand(const struct call *call, const char *template, bool may_nest, GString *text);

/* The first word, in capitals: SELECT, or CONFIG for Redis's "config|get". */
static bool append_verb(const char *statement, GString *text)
{
	size_t before = text->len;

	for (statement += strspn(statement, " \t\r\n(");
	     g_ascii_isalpha(*statement) && text->len - before < 32; statement++)
		g_string_append_c(text, g_ascii_toupper(*statement));
	return text->len > before;
}

static bool append_named(const struct call *call, const char *name, size_t length, bool may_nest,
			 GString *text)
{
	const struct probe *probe = &call->probe->probe;
	const char *colon = memchr(name, ':', length);
	bool is_hex = colon && colon[1] == 'x';
	const struct value *value = value_of(call, name, colon ? (size_t)(colon - name) : length);

	if (value && value->type == VALUE_TEXT && colon && g_str_has_prefix(colon, ":verb"))
		return append_verb(value->text, text);
	if (value && value->type == VALUE_TEXT)
		g_string_append(text, value->text);
	else if (value)
		g_string_append_printf(text, is_hex ? "%" PRIx64 : "%" PRId64, value->number);
	for (int i = 0; !value && may_nest && i < probe->n_fields; i++)
		if (probe->fields[i].kind == FIELD_TEXT &&
		    call->lines & 1 << probe->fields[i].line &&
		    is_named(&probe->fields[i], name, length))
			return expand(call, probe->fields[i].text, false, text);
	return value;
}

static bool expand(const struct call *call, const char *template, bool may_nest, GString *text)
{
	size_t first = text->len, part = first;
	bool is_whole = true;

	for (const char *at = template;; at++) {
		const char *end = *at == '{' ? strchr(at, '}') : NULL;

		if (!*at || *at == ',') {
			g_string_truncate(
				text, MIN(is_whole ? text->len : part, first + MAX_TEMPLATE_TEXT));
			part = text->len;
			is_whole = true;
		}
		if (!*at)
			return text->len > first;
		if (end) {
			is_whole &= text->len - first < MAX_TEMPLATE_TEXT &&
				    append_named(call, at + 1, end - at - 1, may_nest, text);
			at = end;
		} else if (text->len > first || (*at != ',' && *at != ' ')) {
			g_string_append_c(text, *at);
		}
	}
}

bool template_expand(const struct call *call, const struct probe_field *field, GString *text)
{
	return expand(call, field->text, true, text);
}

bool template_expand_kind(const struct call *call, enum field_kind kind, GString *text)
{
	for (int i = 0; call->probe && i < call->probe->probe.n_fields; i++) {
		const struct probe_field *field = &call->probe->probe.fields[i];

		if (field->kind == kind && call->lines & 1 << field->line &&
		    template_expand(call, field, text))
			return true;
	}
	return false;
}

char *template_name(const struct call *call)
{
	GString *text = g_string_new(NULL);

	if (!template_expand_kind(call, FIELD_RENAME, text))
		g_string_assign(text, call->name);
	return g_string_free(text, FALSE);
}
