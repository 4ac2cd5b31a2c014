#include "trace/lookup.h"

#include "trace/annotate.h"

#define LEAST_ID_DIGITS 8

/* Each is tried in turn, if no attribute has the name itself. */
static const char *const aliases[][2] = {
	{ "statement", "db.query.text" },
	{ "query", "db.query.text" },
	{ "command", "db.operation.name" },
	{ "operation", "db.operation.name" },
	{ "database", "db.namespace" },
	{ "user", "user.name" },
	{ "client", "network.peer.address" },
	{ "process", "service.instance.id" },
	{ "instance", "service.instance.id" },
	{ "service", "service.name" },
	{ "host", "host.name" },
	{ "pid", "process.pid" },
	{ "culprit", "waitspan.culprit.process" },
};

char *attr_value_text(const struct attr *attr)
{
	return attr->type == ATTR_TEXT     ? g_strdup(attr->text)
	       : attr->type == ATTR_INT    ? g_strdup_printf("%" G_GINT64_FORMAT, attr->integer)
	       : attr->type == ATTR_DOUBLE ? g_strdup_printf("%g", attr->real)
	       : attr->type == ATTR_BOOL   ? g_strdup(attr->flag ? "true" : "false")
					   : NULL;
}

static bool ends_in(const char *key, const char *name)
{
	size_t length = strlen(key), wanted = strlen(name);

	return length > wanted && key[length - wanted - 1] == '.' &&
	       !g_ascii_strcasecmp(key + length - wanted, name);
}

static const struct attr *find(const struct trace *trace, const char *name, bool by_ending)
{
	const struct span *root = trace_span(trace, 0);
	const GArray *lists[] = { root->attrs, trace_resource(trace, root->resource)->attrs };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		array_each(const struct attr, attr, lists[i])
			if (by_ending ? ends_in(attr->key, name) && !attr_is_annotation(attr)
				      : !g_ascii_strcasecmp(attr->key, name))
				return attr;
	return NULL;
}

char *trace_lookup(const struct trace *trace, const char *name)
{
	const struct attr *attr = find(trace, name, false);
	g_autofree char *ours = attr ? NULL : g_strconcat("waitspan.", name, NULL);

	if (!attr && !g_ascii_strcasecmp(name, "name"))
		return g_strdup(trace_span(trace, 0)->name);
	for (size_t i = 0; !attr && i < G_N_ELEMENTS(aliases); i++)
		if (!g_ascii_strcasecmp(name, aliases[i][0]))
			attr = find(trace, aliases[i][1], false);
	attr = attr ?: find(trace, name, true) ?: find(trace, ours, false);
	return attr ? attr_value_text(attr) : NULL;
}

/* Many requests share a thread's id, or a connection's. */
static bool is_requests_id(const struct attr *attr)
{
	return g_str_has_suffix(attr->key, "id") && !attr_is_annotation(attr) &&
	       !g_str_has_prefix(attr->key, "thread.") && !strstr(attr->key, "connection.");
}

bool trace_has_id(const struct trace *trace, const char *id)
{
	char own[33];

	if (strlen(id) >= LEAST_ID_DIGITS &&
	    !g_ascii_strncasecmp(trace_id_text(trace, own), id, strlen(id)))
		return true;
	array_each(const struct attr, attr, trace_span(trace, 0)->attrs) {
		g_autofree char *value = is_requests_id(attr) ? attr_value_text(attr) : NULL;

		if (!g_strcmp0(value, id))
			return true;
	}
	return false;
}

void trace_list_names(const struct trace *trace, GHashTable *names)
{
	array_each(const struct attr, attr, trace_span(trace, 0)->attrs)
		if (!attr_is_annotation(attr))
			g_hash_table_add(names, g_strdup(attr->key));
}
