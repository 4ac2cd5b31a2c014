#include "model/definitions.h"

#include <string.h>

#include "model/kernel_frames.h"

char *name_intern(const char *text)
{
	return text ? g_ref_string_new_intern(text) : NULL;
}

char *name_ref(const char *name)
{
	return name ? g_ref_string_acquire((char *)name) : NULL;
}

void name_unref(const char *name)
{
	if (name)
		g_ref_string_release((char *)name);
}

void name_replace(char **name, const char *text)
{
	char *old = *name;

	*name = name_intern(text);
	name_unref(old);
}

static void probe_free(struct known_probe *known)
{
	if (!known)
		return;
	for (int i = 0; i < known->probe.n_lines; i++)
		name_unref(known->probe.lines[i].name);
	for (int i = 0; i < known->probe.n_fields; i++) {
		name_unref(known->probe.fields[i].name);
		name_unref(known->probe.fields[i].text);
	}
	name_unref(known->probe.name);
	name_unref(known->probe.code_file);
	g_free((void *)known->probe.lines);
	g_free((void *)known->probe.fields);
	g_free(known);
}

struct source *source_new(void)
{
	struct source *source = g_new0(struct source, 1);

	source->host_name = name_intern("unknown");
	source->paused_since = NEVER;
	source->probes_out = g_ptr_array_new();
	source->serving_functions = g_hash_table_new(NULL, NULL);
	source->probes = g_ptr_array_new_with_free_func((GDestroyNotify)probe_free);
	source->objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
	source->stacks = g_ptr_array_new_with_free_func((GDestroyNotify)stack_unref);
	source->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_unref);
	return source;
}

void source_free(struct source *source)
{
	if (!source)
		return;
	table_clear(&source->threads, NULL);
	table_clear(&source->peer_names, (GDestroyNotify)name_unref);
	g_hash_table_unref(source->processes);
	g_ptr_array_unref(source->stacks);
	g_ptr_array_unref(source->objects);
	g_ptr_array_unref(source->probes);
	g_ptr_array_unref(source->probes_out);
	g_hash_table_unref(source->serving_functions);
	name_unref(source->host_name);
	name_unref(source->description);
	g_free(source);
}

void source_describe(struct source *source, const struct start_event *start)
{
	name_replace(&source->host_name, start->host_name);
	name_replace(&source->description, start->description);
	source->mode = start->mode;
	source->keyed = start->keyed;
	source->head_start = start->head_start;
	source->threshold = start->threshold;
}

/* Returns what had the id before. */
static void *store(GPtrArray *array, uint32_t id, void *entry)
{
	void *old = source_lookup(array, id);

	if (id >= array->len)
		g_ptr_array_set_size(array, id + 1);
	array->pdata[id] = entry;
	return old;
}

void source_define_probe(struct source *source, const struct probe *probe)
{
	/* Calls point at their probe, so the first definition stands. */
	if (source_lookup(source->probes, probe->id))
		return;
	struct known_probe *known = g_new0(struct known_probe, 1);
	struct probe_line *lines = g_memdup2(probe->lines, probe->n_lines * sizeof(*lines));
	struct probe_field *fields = g_memdup2(probe->fields, probe->n_fields * sizeof(*fields));

	for (int i = 0; i < probe->n_lines; i++) {
		lines[i].name = name_intern(lines[i].name);
		known->root_lines |= (lines[i].role == ROLE_ROOT) << i;
		known->span_lines |= (lines[i].role == ROLE_SPAN) << i;
		known->end_lines |= (lines[i].role == ROLE_END) << i;
		known->kind_lines |= (lines[i].kind != REQUEST_CLIENT) << i;
		known->let_go_lines |= (lines[i].kind == REQUEST_LET_GO) << i;
		known->session_lock_lines |= lines[i].holder_is_session << i;
		known->held_in_request_lines |= lines[i].holder_in_request << i;
		known->timer_lines |= lines[i].holder_is_timer << i;
	}
	for (int i = 0; i < probe->n_fields; i++) {
		fields[i].name = name_intern(fields[i].name);
		fields[i].text = name_intern(fields[i].text);
		known->key_hashes[i] = hash_text(0, fields[i].name);
		known->state_lines |= (fields[i].kind == FIELD_STATE) << fields[i].line;
		known->idle_lines |= (fields[i].kind == FIELD_IDLE) << fields[i].line;
		known->root_attr_lines |= (fields[i].kind == FIELD_ROOT_ATTR) << fields[i].line;
		known->error_lines |= (fields[i].kind == FIELD_ERROR) << fields[i].line;
		known->to_lines |= (fields[i].kind == FIELD_TO) << fields[i].line;
		known->from_lines |= (fields[i].kind == FIELD_FROM) << fields[i].line;
		known->send_lines |= (fields[i].kind == FIELD_SEND) << fields[i].line;
		known->recv_lines |= (fields[i].kind == FIELD_RECV) << fields[i].line;
		known->peer_lines |= (fields[i].kind == FIELD_PEER) << fields[i].line;
	}
	source->has_keyless_end |= known->end_lines & ~(known->from_lines | known->recv_lines);
	for (int i = 0; i < probe->n_lines; i++)
		source->has_written_roots |= lines[i].until_written;
	source->has_states |= known->state_lines | known->idle_lines;
	source->has_sessions |= known->session_lock_lines;
	known->probe = *probe;
	known->probe.name = name_intern(probe->name);
	known->probe.code_file = name_intern(probe->code_file);
	known->probe.lines = lines;
	known->probe.fields = fields;
	/* A line that only says more of a request may be hit any number of times within one. */
	uint16_t remarks = known->let_go_lines | known->root_attr_lines | known->error_lines;

	known->serving_lines = known->root_lines | (known->from_lines & ~remarks) |
			       known->recv_lines |
			       (source->mode == MODE_SPANS ? known->span_lines : 0);
	if (probe->timed && known->serving_lines)
		g_hash_table_add(source->serving_functions, (char *)known->probe.name);
	store(source->probes, probe->id, known);
}

void source_define_object(struct source *source, const struct object *object)
{
	struct known_object *known = g_new0(struct known_object, 1);
	g_autofree char *address = NULL;

	if (object->port)
		address = g_strdup_printf(strchr(object->name, ':') ? "[%s]:%u" : "%s:%u",
					  object->name, object->port);
	known->references = 1;
	known->kind = object->kind;
	known->port = object->port;
	known->name = name_intern(object->name);
	known->device = name_intern(object->device);
	known->disks = name_intern(object->disks);
	known->text = name_intern(address ?: object->name);
	known->text_hash = hash_text(0, known->text);
	object_unref(store(source->objects, object->id, known));
}

void object_unref(struct known_object *object)
{
	if (!object || --object->references)
		return;
	name_unref(object->name);
	name_unref(object->device);
	name_unref(object->disks);
	name_unref(object->text);
	g_free(object);
}

/* For a runtime that is linked in, as it is in Go, in Rust and with -static. */
static bool is_runtime_function(const char *name)
{
	static const char *const prefixes[] = { "std::",    "__",       "_IO_",     "pthread_",
						"runtime.", "runtime/", "syscall.", "internal/" };
	static const char *const wrappers[] = {
		"read",    "write",      "pread",           "pwrite",        "readv",
		"writev",  "recv",       "recvfrom",        "recvmsg",       "send",
		"sendto",  "sendmsg",    "accept",          "connect",       "poll",
		"select",  "epoll_wait", "fsync",           "fdatasync",     "sleep",
		"usleep",  "nanosleep",  "clock_nanosleep", "sem_wait",      "do_futex_wait",
		"syscall", "sccp",       "sem_timedwait",   "sem_clockwait", NULL
	};

	/* Rust names a trait's method "<Type as Trait>::method". */
	name += *name == '<';
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	return g_strv_contains(wrappers, name);
}

/* Every wait passes through these, so they don't tell one wait from another. */
static bool is_runtime(const struct frame *frame)
{
	static const char *const modules[] = { "libc.so",  "libc-2",   "libpthread", "libstdc++",
					       "libc++",   "libgcc_s", "ld-",        "libaio",
					       "liburing", "[vdso]",   "linux-vdso" };

	for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
		if (g_str_has_prefix(frame->module, modules[i]))
			return true;
	return frame->function && is_runtime_function(frame->function);
}

void source_define_stack(struct source *source, const struct stack *stack)
{
	struct known_stack *known =
		g_malloc0(sizeof(*known) + stack->n_frames * sizeof(struct frame));

	known->references = 1;
	known->n_frames = stack->n_frames;
	known->state = name_intern(stack->state);
	known->role = name_intern(stack->role);
	known->reason = kernel_frames_reason(stack);
	source->has_states |= stack->state != NULL;
	for (uint32_t i = 0; i < stack->n_frames; i++) {
		struct frame *frame = &known->frames[i];

		frame->function = name_intern(stack->frames[i].function);
		frame->module = name_intern(stack->frames[i].module);
		frame->offset = stack->frames[i].offset;
		known->is_of_go |=
			frame->function && (!strcmp(frame->function, "runtime.mcall") ||
					    !strcmp(frame->function, "runtime.mstart0") ||
					    !strcmp(frame->function, "runtime.goexit"));
		if (!known->function && frame->module && !is_runtime(frame))
			known->function = (char *)frame->function;
	}
	stack_unref(store(source->stacks, stack->id, known));
}

void stack_unref(struct known_stack *stack)
{
	if (!stack || --stack->references)
		return;
	name_unref(stack->state);
	name_unref(stack->role);
	for (uint32_t i = 0; i < stack->n_frames; i++) {
		name_unref(stack->frames[i].function);
		name_unref(stack->frames[i].module);
	}
	g_free(stack);
}

const char *source_peer_name(struct source *source, const char *kind, uint64_t number)
{
	uint64_t key = hash_mix((uintptr_t)kind, number);
	char *name = table_get(&source->peer_names, key);

	if (!name && source->peer_names.size < MAX_PEER_NAMES) {
		g_autofree char *text =
			g_strdup_printf("%s.%" G_GINT64_FORMAT, kind, (int64_t)number);

		table_set(&source->peer_names, key, name = name_intern(text));
	}
	return name;
}

struct process *process_new(struct source *source, uint32_t pid, uint64_t serial)
{
	struct process *process = g_new0(struct process, 1);

	process->references = 1;
	process->pid = pid;
	process->serial = serial;
	process->source = source;
	return process;
}

void process_describe(struct process *process, const struct process_event *event)
{
	process->parent_pid = event->parent_pid;
	name_replace(&process->name, event->name);
	name_replace(&process->executable, event->executable);
	name_replace(&process->service, event->service);
	name_replace(&process->instance, event->instance);
	name_replace(&process->container_id, event->container_id);
	name_replace(&process->role, NULL);
	process->by_sockets = event->by_sockets;
}

void process_unref(struct process *process)
{
	if (--process->references)
		return;
	process_describe(process, &(struct process_event){ 0 });
	table_clear(&process->consumers, NULL);
	table_clear(&process->peer_connections, NULL);
	g_free(process);
}
