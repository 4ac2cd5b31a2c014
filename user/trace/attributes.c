/* The attributes of resources and spans. Their names are part of the interface. */
#include <inttypes.h>

#include "cause/from_path.h"
#include "cause/reasons.h"
#include "event/syscalls.h"
#include "model/templates.h"
#include "trace/annotate.h"
#include "trace/draft.h"

#define STATUS_ERROR 2 /* OTLP's */

void draft_describe_process(struct trace_draft *draft, GArray *attrs, const struct process *process)
{
	struct trace *trace = draft->trace;
	g_autofree char *instance =
		g_strdup_printf("%s:%u", process->source->host_name, process->pid);
	g_autofree char *program =
		process->executable ? g_path_get_basename(process->executable) : NULL;

	attr_set_text(trace, attrs, "service.name", process->service ?: process->name);
	attr_set_text(trace, attrs, "service.instance.id", process->instance ?: instance);
	attr_set_int(trace, attrs, "process.pid", process->pid);
	if (process->parent_pid)
		attr_set_int(trace, attrs, "process.parent_pid", process->parent_pid);
	attr_set_text(trace, attrs, "process.executable.name", program ?: process->name);
	attr_set_text(trace, attrs, "process.executable.path", process->executable);
	attr_set_text(trace, attrs, "container.id", process->container_id);
	attr_set_text(trace, attrs, "host.name", process->source->host_name);
	/* Jaeger's UI knows hosts by this alone, and else takes work that outlives its parent for
	 * skew. */
	attr_set_text(trace, attrs, "ip", process->source->host_name);
}

static void set_values(struct trace *trace, GArray *attrs, const struct call *call,
		       enum field_kind kind)
{
	for (int i = 0; i < call->n_attributes; i++) {
		const struct value *value = &call->attributes[i];
		const struct probe_field *field = &call->probe->probe.fields[value->field];

		if (field->kind == kind && value->type == VALUE_TEXT)
			attr_set_text(trace, attrs, field->name, value->text);
		else if (field->kind == kind)
			attr_set_int(trace, attrs, field->name, (int64_t)value->number);
	}
}

void draft_describe_hit(struct trace_draft *draft, GArray *attrs, const struct call *call)
{
	const struct request *outermost = call->is_root ? call->request->outermost : NULL;

	set_values(draft->trace, attrs, call, FIELD_ATTR);
	if (outermost)
		set_values(draft->trace, attrs, call, FIELD_ROOT_ATTR);
	for (uint32_t i = 0; outermost && i < outermost->n_calls; i++)
		if (outermost->calls[i]->request == call->request &&
		    outermost->calls[i]->n_attributes)
			set_values(draft->trace, attrs, outermost->calls[i], FIELD_ROOT_ATTR);
	for (int i = 0; call->probe && i < call->probe->probe.n_fields; i++) {
		const struct probe_field *field = &call->probe->probe.fields[i];

		if (field->kind != FIELD_TEXT || !(call->lines & 1 << field->line))
			continue;

		g_autoptr(GString) text = g_string_new(NULL);

		if (template_expand(call, field, text))
			attr_set_text(draft->trace, attrs, field->name, text->str);
	}
}

void draft_describe_object(struct trace *trace, GArray *attrs, const struct known_object *object)
{
	static const char *const transports[] = { [OBJECT_PIPE] = "pipe",
						  [OBJECT_TCP] = "tcp",
						  [OBJECT_UDP] = "udp",
						  [OBJECT_UNIX] = "unix",
						  [OBJECT_OTHER] = NULL };

	if (object->kind == OBJECT_FILE)
		attr_set_text(trace, attrs, "file.path", object->name);
	attr_set_text(trace, attrs, "waitspan.wait.device", object->device);
	attr_set_text(trace, attrs, "network.transport", transports[object->kind]);
	if (object->port || (object->kind == OBJECT_UNIX && *object->name))
		attr_set_text(trace, attrs, "network.peer.address", object->name);
	if (object->port)
		attr_set_int(trace, attrs, "network.peer.port", object->port);
}

static void describe_call(struct trace_draft *draft, GArray *attrs, const struct node *node)
{
	static const char *const endings[] = {
		[ENDING_PARKED] = "unwound",       [ENDING_TAIL_CALL] = "tail call",
		[ENDING_UNWOUND] = "unwound",      [ENDING_THREAD_EXIT] = "thread exit",
		[ENDING_UNSEEN] = "probe removed",
	};
	struct trace *trace = draft->trace;
	const struct call *call = node->call;

	if (call->is_root && call->request->peer)
		draft_describe_object(trace, attrs, call->request->peer);
	if (!call->probe)
		return;
	/* First, so that a profile's attributes can't replace ours. */
	if (node->kind == NODE_OWN || !call->request)
		draft_describe_hit(draft, attrs, call);
	attr_set_text(trace, attrs, "code.function.name", call->probe->probe.name);
	attr_set_text(trace, attrs, "code.file.path", call->probe->probe.code_file);
	if (call->probe->probe.code_line)
		attr_set_int(trace, attrs, "code.line.number", call->probe->probe.code_line);
	if (node->kind == NODE_FOREIGN) {
		attr_set_bool(trace, attrs, "waitspan.foreign", true);
		return;
	}
	attr_set_text(trace, attrs, "waitspan.call.ended_by", endings[call->ending]);
	if (call->is_root ? call->request->unfinished || !call->request->ended_on
			  : call->end == NEVER)
		attr_set_bool(trace, attrs, "waitspan.unfinished", true);
}

static void describe_stack(struct trace *trace, GArray *attrs, const char *key,
			   const struct known_stack *stack)
{
	if (!stack)
		return;
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < stack->n_frames; i++) {
		const struct frame *frame = &stack->frames[i];
		const char *module = frame->module ?: "kernel";

		if (i)
			g_string_append_c(text, '\n');
		if (frame->function)
			g_string_append_printf(text, "%s (%s)", frame->function, module);
		else
			g_string_append_printf(text, "%s+0x%" PRIx64, module, frame->offset);
	}
	attr_set_text(trace, attrs, key, text->str);
}

static void describe_wait(struct trace *trace, struct span *span, const struct node *node,
			  nanos_t now)
{
	GArray *attrs = span->attrs;
	const struct wait *wait = node->wait;
	g_autofree char *object = segment_object(&(struct interval){
		.wait = wait,
		.other = node->other,
		.state = node->runnable ? INTERVAL_RUNNABLE : INTERVAL_BLOCKED });

	trace_annotate_activity(trace, span, node_activity(node));
	attr_set_text(trace, attrs, "waitspan.wait.object", object);
	struct interval own = {
		node->runnable ? wait->woken : wait->start,
		MIN(node->runnable ? wait->end : wait->woken, now),
		.activity = node->runnable ? wait->runnable : wait->blocked,
		.timeline = node->timeline,
		.wait = wait,
		.reason = !node->runnable                        ? wait->reason
			  : wait->runnable == ACTIVITY_THROTTLED ? REASON_CPU_LIMIT
								 : REASON_NONE,
	};
	struct underlying beneath = reasons_find(NULL, &own);

	trace_annotate_underlying(trace, attrs, &beneath);
	span->reason = beneath.reason;
	if (node->runnable && wait->woken > wait->start)
		return;
	describe_stack(trace, attrs, "code.stacktrace",
		       timeline_wait_stack(node->timeline, wait, SAMPLE_WAIT));
	if (node->runnable)
		return;
	attr_set_text(trace, attrs, "waitspan.wait.syscall", syscall_name(wait->syscall));
	if (wait->object)
		draft_describe_object(trace, attrs, wait->object);
	if (!node->other)
		return;
	attr_set_int(trace, attrs, "waitspan.waker.pid", node->other->process->pid);
	attr_set_int(trace, attrs, "waitspan.waker.tid", node->other->tid);
	attr_set_text(trace, attrs, "waitspan.waker.name",
		      timeline_name_at(node->other, wait->woken));
	describe_stack(trace, attrs, "waitspan.waker.stacktrace",
		       timeline_wait_stack(node->timeline, wait, SAMPLE_WAKER));
}

/* The request that the thread was serving, or had served last: a lock holder's statement. */
static void describe_other_request(struct trace_draft *draft, struct span *span,
				   const struct request *other)
{
	GArray *attrs = span->attrs, *theirs = trace_attrs(draft->trace);

	if (other->root.probe)
		draft_describe_hit(draft, theirs, &other->root);
	span->other_statement = attr_text(theirs, STATEMENT_ATTRIBUTE);
	attr_set_text(draft->trace, attrs, "waitspan.request.name", other->root.name);
	array_each(struct attr, attr, theirs) {
		g_autofree char *key = g_strconcat("waitspan.request.", attr->key, NULL);
		struct attr renamed = *attr;

		renamed.key = key;
		attr_set(draft->trace, attrs, renamed);
	}
}

void draft_describe_node(struct trace_draft *draft, const struct node *node)
{
	static const enum span_role roles[] = { [NODE_WAIT] = SPAN_ROLE_WAIT,
						[NODE_WORK] = SPAN_ROLE_WORK,
						[NODE_HANDOFF] = SPAN_ROLE_HANDOFF };
	struct trace *trace = draft->trace;
	struct span *span = trace_span(trace, node->span);
	GArray *attrs = span->attrs;

	span->role = roles[node->mixed ? NODE_WORK : node->kind];
	if (node->call && !node->mixed)
		describe_call(draft, attrs, node);
	if (node->wait && !node->mixed)
		describe_wait(trace, span, node, MIN(draft->tree.path->cut_off, draft->now));
	if (node->request && node->request->outermost != draft->outermost)
		describe_other_request(draft, span, node->request);
	if (node->merged)
		attr_set_int(trace, attrs, "waitspan.merged", node->merged + 1);
	attr_set_int(trace, attrs, "thread.id", node->timeline->tid);
	attr_set_text(trace, attrs, "thread.name", node_thread_name(&draft->tree, node));
	trace_annotate_span(trace, span, node->on_path, node->share);
}

static void describe_failure(struct trace *trace, const struct request *outermost)
{
	for (uint32_t i = 0; i < outermost->n_calls; i++) {
		const struct call *call = outermost->calls[i];

		if (call->request != outermost || !call->probe ||
		    !(call->lines & call->probe->error_lines))
			continue;

		g_autoptr(GString) message = g_string_new(NULL);

		template_expand_kind(call, FIELD_ERROR, message);
		trace_span(trace, 0)->status = STATUS_ERROR;
		trace_span(trace, 0)->status_message = trace_text(trace, message->str);
	}
}

void draft_describe_root(struct trace_draft *draft, const struct cause *cause)
{
	struct trace *trace = draft->trace;
	GArray *attrs = trace_span(trace, 0)->attrs;
	g_autoptr(GString) title = g_string_new(NULL);

	if (template_expand_kind(&draft->outermost->root, FIELD_TITLE, title))
		trace->title = trace_text(trace, title->str);
	if (!trace->title && draft->outermost->statement) {
		trace->title = trace_text(trace, draft->outermost->statement);
		attr_set_text(trace, attrs, STATEMENT_ATTRIBUTE, trace->title);
	}
	attr_set_text(trace, attrs, "waitspan.title", trace->title);
	describe_failure(trace, draft->outermost);
	trace_set_cause(trace, cause);
	if (draft->outermost->calls_dropped)
		attr_set_int(trace, attrs, "waitspan.calls_dropped",
			     draft->outermost->calls_dropped);
}
