#include "binary/unwind.h"

#include "base/each.h"
#include "base/lock.h"
#include "binary/function.h"
#include "binary/kallsyms.h"
#include "binary/modules.h"
#include "binary/x86/infer.h"

#define MAX_WATCHED_PROCESSES 65536
#define CACHED_PLACES (1 << 15)
#define RESCAN_PAUSE (100 * G_TIME_SPAN_MILLISECOND) /* generated code is in no module, ever */

/* All that unwinding needs to know about one address of one binary. */
struct code_place {
	uint64_t binary_id, address;
	char *function, *module; /* GRefStrings; the first may be NULL */
	struct unwind_step step;
	bool is_return_address;
};

struct watched {
	GArray *modules; /* never changed, only replaced; NULL if they could not be read */
	int64_t scanned_at;
};

struct unwinder {
	struct binary_cache *cache;
	pthread_mutex_t processes_lock;
	GHashTable *processes;

	struct code_place *places; /* a newer one takes the slot */
	struct kallsyms *kallsyms;
	GThread *kallsyms_reader;
};

static void watched_free(void *data)
{
	struct watched *watched = data;

	g_clear_pointer(&watched->modules, g_array_unref);
	g_free(watched);
}

struct unwinder *unwinder_new(void)
{
	struct unwinder *unwinder = g_new0(struct unwinder, 1);

	pthread_mutex_init(&unwinder->processes_lock, NULL);
	unwinder->cache = binary_cache_new();
	unwinder->processes = g_hash_table_new_full(NULL, NULL, NULL, watched_free);
	unwinder->places = g_new0(struct code_place, CACHED_PLACES);
	return unwinder;
}

static void clear_place(struct code_place *place)
{
	g_clear_pointer(&place->function, g_ref_string_release);
	g_clear_pointer(&place->module, g_ref_string_release);
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder->kallsyms_reader)
		unwinder->kallsyms = g_thread_join(unwinder->kallsyms_reader);
	g_clear_pointer(&unwinder->kallsyms, kallsyms_free);
	for (size_t i = 0; i < CACHED_PLACES; i++)
		clear_place(&unwinder->places[i]);
	g_free(unwinder->places);
	g_hash_table_unref(unwinder->processes);
	binary_cache_free(unwinder->cache);
	pthread_mutex_destroy(&unwinder->processes_lock);
	g_free(unwinder);
}

/* A copy, with a reference of its own to the modules. */
static struct watched recall(struct unwinder *unwinder, pid_t pid)
{
	LOCKED(&unwinder->processes_lock);
	const struct watched *watched =
		g_hash_table_lookup(unwinder->processes, GINT_TO_POINTER(pid));

	if (watched && watched->modules)
		g_array_ref(watched->modules);
	return watched ? *watched : (struct watched){ 0 };
}

/* Without modules, the process keeps those that it had: it has probably just exited. */
static void remember(struct unwinder *unwinder, pid_t pid, GArray *modules, int64_t scanned_at)
{
	LOCKED(&unwinder->processes_lock);
	struct watched *watched = g_hash_table_lookup(unwinder->processes, GINT_TO_POINTER(pid));

	if (!watched) {
		/* Those that are still running will be read again when they are needed. */
		if (g_hash_table_size(unwinder->processes) == MAX_WATCHED_PROCESSES)
			g_hash_table_remove_all(unwinder->processes);
		watched = g_new0(struct watched, 1);
		g_hash_table_insert(unwinder->processes, GINT_TO_POINTER(pid), watched);
	}
	watched->scanned_at = scanned_at;
	if (modules) {
		g_clear_pointer(&watched->modules, g_array_unref);
		watched->modules = g_array_ref(modules);
	}
}

static void scan(struct unwinder *unwinder, pid_t pid, int64_t scanned_at)
{
	g_autoptr(GArray) modules = modules_with_vdso(unwinder->cache, pid);

	remember(unwinder, pid, modules, scanned_at);
}

void unwinder_watch(struct unwinder *unwinder, pid_t pid)
{
	scan(unwinder, pid, 0);
}

void unwinder_inherit(struct unwinder *unwinder, pid_t parent, pid_t child)
{
	g_autoptr(GArray) modules = recall(unwinder, parent).modules;

	remember(unwinder, child, modules, 0);
}

void unwinder_forget(struct unwinder *unwinder, pid_t pid)
{
	LOCKED(&unwinder->processes_lock);

	g_hash_table_remove(unwinder->processes, GINT_TO_POINTER(pid));
}

static GHashTable *mapped_binaries(struct unwinder *unwinder)
{
	GHashTable *mapped = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	LOCKED(&unwinder->processes_lock);
	hash_each(struct watched, watched, unwinder->processes)
		if (watched->modules && g_hash_table_add(seen, watched->modules))
			modules_add_to_set(watched->modules, mapped);
	return mapped;
}

void unwinder_sweep(struct unwinder *unwinder)
{
	g_autoptr(GHashTable) mapped = mapped_binaries(unwinder);

	g_ptr_array_unref(binary_cache_sweep(unwinder->cache, mapped));
}

static const struct module *find_module(struct unwinder *unwinder, pid_t pid,
					struct watched *process, uint64_t address)
{
	const struct module *module =
		process->modules ? modules_find(process->modules, address) : NULL;

	if (module || g_get_monotonic_time() - process->scanned_at < RESCAN_PAUSE)
		return module;
	scan(unwinder, pid, g_get_monotonic_time());
	g_clear_pointer(&process->modules, g_array_unref);
	*process = recall(unwinder, pid);
	return process->modules ? modules_find(process->modules, address) : NULL;
}

static const struct code_place *place_at(struct unwinder *unwinder, struct binary *binary,
					 uint64_t ip, bool interrupted)
{
	uint64_t address = ip - !interrupted;
	struct code_place *place =
		&unwinder->places[hash_mix(binary_id(binary), address) % CACHED_PLACES];

	if (place->binary_id != binary_id(binary) || place->address != address) {
		g_autofree char *function = binary_name_at(binary, address);

		clear_place(place);
		*place = (struct code_place){ binary_id(binary),
					      address,
					      function ? g_ref_string_new_intern(function) : NULL,
					      g_ref_string_new_intern(binary_name(binary)),
					      step_at(binary, ip, interrupted),
					      infer_is_return_address(binary, ip) };
	}
	return place;
}

GArray *unwinder_modules(struct unwinder *unwinder, pid_t pid)
{
	GArray *modules = recall(unwinder, pid).modules;

	if (!modules)
		unwinder_watch(unwinder, pid);
	return modules ?: recall(unwinder, pid).modules;
}

size_t unwind_user(struct unwinder *unwinder, const struct stack_copy *stack, struct frame *frames,
		   size_t max_frames)
{
	struct watched process = recall(unwinder, stack->pid);
	struct registers now = { stack->ip, stack->sp, stack->bp, .interrupted = true };
	size_t count = 0;
	bool is_inferred = false;

	while (count < max_frames && now.ip != 0) {
		/* A return address may be the first byte of the next function; the call is before
		 * it. */
		uint64_t inside = now.ip - !now.interrupted;
		const struct module *module = find_module(unwinder, stack->pid, &process, inside);

		if (!module)
			break;

		const struct code_place *place =
			place_at(unwinder, module->binary, now.ip - module->bias, now.interrupted);

		if (is_inferred && !place->is_return_address)
			break;
		is_inferred = place->step.is_inferred;
		frames[count++] = (struct frame){
			place->function ? g_ref_string_acquire(place->function) : NULL,
			g_ref_string_acquire(place->module), now.ip - module->bias
		};
		if (!step_apply(&place->step, stack, &now))
			break;
	}
	g_clear_pointer(&process.modules, g_array_unref);
	return count;
}

static void *read_kallsyms(void *unused G_GNUC_UNUSED)
{
	return kallsyms_read("/proc/kallsyms");
}

void unwinder_prepare(struct unwinder *unwinder)
{
	if (!unwinder->kallsyms && !unwinder->kallsyms_reader)
		unwinder->kallsyms_reader = g_thread_new("waitspan-syms", read_kallsyms, NULL);
}

static const struct kallsyms *kallsyms_of(struct unwinder *unwinder)
{
	unwinder_prepare(unwinder);
	if (!unwinder->kallsyms)
		unwinder->kallsyms = g_thread_join(g_steal_pointer(&unwinder->kallsyms_reader));
	return unwinder->kallsyms;
}

/* A stack taken at a tracepoint begins with the frames that took it. */
static size_t drop_tracer_frames(struct frame *frames, size_t count)
{
	static const char *const prefixes[] = { "bpf_prog_", "bpf_trace_run", "__bpf_trace_",
						"__traceiter_" };
	size_t first = 0;

	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; frames[i].function && j < G_N_ELEMENTS(prefixes); j++) {
			if (g_str_has_prefix(frames[i].function, prefixes[j]))
				first = i + 1;
		}
	}
	memmove(frames, frames + first, (count - first) * sizeof(*frames));
	return count - first;
}

size_t unwind_kernel(struct unwinder *unwinder, const uint64_t *addresses, size_t n_addresses,
		     struct frame *frames, size_t max_frames)
{
	size_t count = MIN(n_addresses, max_frames);
	const struct kallsyms *kallsyms = kallsyms_of(unwinder);

	/* No offset: recordings get passed around, and it would give away where the kernel lies. */
	for (size_t i = 0; i < count; i++)
		frames[i] = (struct frame){ .function = kallsyms_name(kallsyms,
								      addresses[i] - (i > 0)) };
	count = drop_tracer_frames(frames, count);
	for (size_t i = 0; i < count; i++)
		if (frames[i].function)
			frames[i].function = g_ref_string_new(frames[i].function);
	return count;
}

void unwind_release_frames(struct frame *frames, size_t n_frames)
{
	for (size_t i = 0; i < n_frames; i++) {
		g_clear_pointer((char **)&frames[i].function, g_ref_string_release);
		g_clear_pointer((char **)&frames[i].module, g_ref_string_release);
	}
}
