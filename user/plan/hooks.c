#include "plan/hooks.h"

#include "base/each.h"
#include "base/lock.h"
#include "binary/names.h"
#include "binary/usdt.h"

/* What a hit takes from the target, in nanoseconds, as measured in a virtual machine. */
#define EMULATED_COST 1600
#define STEPPED_COST 6500
/* Each is remembered, and the target chooses them. */
#define MAX_RETURNS 4096
/* A hit that was under way when its hook was retired is in the ring by then. */
#define LAST_HIT_WITHIN SECOND

G_STATIC_ASSERT((int)RULE_STAYS == SITE_STAYS && (int)RULE_RETURNS == SITE_RETURNS &&
		(int)RULE_TAIL == SITE_TAIL && (int)RULE_LOOPS == SITE_LOOPS &&
		RULE_ALWAYS == SITE_ALWAYS);

/* A place where calls into a file return. */
struct known_return {
	uint64_t callee_file;
	struct hook *helper; /* or NULL */
};

static void free_hook(void *data)
{
	struct hook *hook = data;

	if (hook->probe) {
		g_free((void *)hook->probe->lines);
		g_free((void *)hook->probe->fields);
		g_free((void *)hook->probe->code_file);
	}
	g_free(hook->probe);
	g_free(hook->fields);
	g_clear_pointer(&hook->suppositions, g_array_unref);
	g_free(hook->omission);
	g_free(hook->name);
	g_free(hook->symbol);
	g_clear_pointer(&hook->binary, binary_unref);
	g_free(hook);
}

struct hooks *hooks_new(uint32_t capacity)
{
	struct hooks *hooks = g_new0(struct hooks, 1);

	hooks->capacity = capacity;
	hooks->sites = g_new0(struct probe_site, capacity);
	hooks->ops = g_new0(struct op, capacity);
	hooks->probes = g_new0(struct probe *, MIN(capacity, MAX_PROBES));
	hooks->all = g_ptr_array_new_with_free_func(free_hook);
	hooks->retired = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
	hooks->returns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	hooks->moved = g_hash_table_new(g_str_hash, g_str_equal);
	pthread_mutex_init(&hooks->lock, NULL);
	return hooks;
}

void hooks_free(struct hooks *hooks)
{
	pthread_mutex_destroy(&hooks->lock);
	g_hash_table_unref(hooks->returns);
	g_hash_table_unref(hooks->moved);
	g_hash_table_unref(hooks->retired);
	g_ptr_array_unref(hooks->all);
	g_free(hooks->probes);
	g_free(hooks->ops);
	g_free(hooks->sites);
	g_free(hooks);
}

static bool is_timed(const struct function *function, const GArray *uses)
{
	array_each(struct use, use, uses)
		if (!use->line->is_point)
			return !function->usdt;
	return false;
}

GArray *hooks_plan(const struct function *function, const GArray *uses, GError **error)
{
	unsigned flags = is_timed(function, uses) ? 0 : PLAN_ENTRY_ONLY;

	array_each(struct use, use, uses)
		for (unsigned i = 0; i < use->line->n_fields; i++)
			if (field_uses(&use->line->fields[i], BASE_RET))
				flags |= PLAN_RETURN_VALUE;
	return plan_function(function, flags, error);
}

static struct hook *reuse_hook(struct hooks *hooks, uint64_t kind)
{
	GQueue *retired = g_hash_table_lookup(hooks->retired, GSIZE_TO_POINTER(kind));
	const struct hook *oldest = retired ? g_queue_peek_head(retired) : NULL;

	if (!oldest || oldest->retired_at + LAST_HIT_WITHIN > hooks->decoded_until)
		return NULL;
	return g_queue_pop_head(retired);
}

/*
 * A hook with room for so many sites and ops, or NULL. A program that loads one build of a plugin
 * after another so takes no more of the table than for a few of them.
 */
static struct hook *take_hook(struct hooks *hooks, struct binary *binary, uint64_t purpose,
			      uint32_t n_sites, uint32_t n_ops)
{
	uint64_t kind = hash_mix(hash_mix(purpose, n_sites), n_ops);
	struct hook *hook = reuse_hook(hooks, kind);

	if (!hook) {
		if (hooks->n_probes == MAX_PROBES || hooks->n_sites + n_sites > hooks->capacity ||
		    hooks->n_ops + n_ops > hooks->capacity)
			return NULL;
		hook = g_new(struct hook, 1);
		*hook = (struct hook){ .kind = kind,
				       .first_site = hooks->n_sites,
				       .n_sites = n_sites,
				       .first_op = hooks->n_ops,
				       .n_ops = n_ops };
		hooks->n_sites += n_sites;
		hooks->n_ops += n_ops;
		g_ptr_array_add(hooks->all, hook);
	}
	hook->binary = binary_ref(binary);
	hook->file_id = binary_id(binary);
	hook->is_installed = false;
	hook->attached_at = 0;
	hook->out = 0;
	return hook;
}

static struct site_rule *set_site(struct probe_site *slot, const struct site *site,
				  uint64_t semaphore)
{
	slot->offset = site->offset;
	slot->semaphore = semaphore;
	slot->rule = (struct site_rule){
		.address = site->address,
		.frame_offset = site->frame_offset,
		.frame_in_bp = site->frame_base == FRAME_BP,
		.enters = site->enters,
		.exit = site->exit,
		.condition = site->condition,
		.cost = site->emulated ? EMULATED_COST : STEPPED_COST,
	};
	return &slot->rule;
}

/* A thread that then finds the hook at one of its sites sees all that was written before. */
static struct hook *publish(struct hooks *hooks, struct hook *hook)
{
	for (uint32_t i = 0; i < hook->n_sites; i++)
		hooks->sites[hook->first_site + i].hook = hook;
	return hook;
}

static void describe_lines(struct hook *hook, const GArray *uses)
{
	struct probe *probe = hook->probe;
	struct probe_line *lines = g_new(struct probe_line, uses->len);
	unsigned n_fields = 0;

	array_each(struct use, use, uses)
		n_fields += use->line->n_fields;

	struct probe_field *fields = g_new(struct probe_field, n_fields);

	hook->fields = g_new(const struct spec_field *, n_fields);
	array_each(struct use, use, uses) {
		const struct spec_line *line = use->line;
		bool is_root = line->role == ROLE_ROOT;

		hook->is_essential |= is_root || line->role == ROLE_END;
		for (const struct spec_field *field = line->fields;
		     field < line->fields + line->n_fields; field++) {
			hook->is_essential |= !field_is_label(field->kind);
			hook->fields[probe->n_fields] = field;
			fields[probe->n_fields++] =
				(struct probe_field){ field->kind, probe->n_lines, field->name,
						      field->text };
		}
		lines[probe->n_lines++] = profile_probe_line(use->profile, line);
	}
	probe->lines = lines;
	probe->fields = fields;
}

static void define_probe(struct hooks *hooks, struct hook *hook, const struct function *function,
			 const GArray *uses, bool with_source)
{
	struct probe *probe = hook->probe = g_new0(struct probe, 1);
	const char *file;

	probe->name = hook->name = g_strdup(function_name(function));
	hook->symbol = g_strdup(function->symbol);
	hook->is_clone = function_is_clone(function);
	probe->id = hooks->n_probes;
	probe->timed = is_timed(function, uses);
	if (with_source && function_source(function, &file, &probe->code_line))
		probe->code_file = g_strdup(file);
	describe_lines(hook, uses);
	hooks->probes[probe->id] = probe;
	hooks->n_probes++;
}

struct hook *hooks_add_probe(struct hooks *hooks, const struct function *function,
			     const GArray *uses, const GArray *sites, bool with_source,
			     GError **error)
{
	g_auto(Program) program = { 0 };
	uint64_t purpose = hash_text(hash_text(0, function->symbol), function_name(function));

	if (!program_compile(function, uses, &program, error))
		return NULL;
	array_each(struct use, use, uses)
		purpose = hash_mix(purpose, (uintptr_t)use->line);

	struct hook *hook =
		take_hook(hooks, function->binary, purpose, sites->len, program.ops->len);

	if (!hook) {
		(void)fail_usage(
			error,
			"too many probes: the limits are %u functions, and %u each of sites and "
			"of steps of expressions\n  name fewer functions",
			MAX_PROBES, hooks->capacity);
		return NULL;
	}
	if (!hook->probe) {
		hook->suppositions = g_steal_pointer(&program.suppositions);
		hook->omission = g_steal_pointer(&program.omission);
		define_probe(hooks, hook, function, uses, with_source);
	}
	hook->identity = hash_mix(hook->file_id, (uintptr_t)function);
	for (uint32_t i = 0; i < sites->len; i++) {
		struct site_rule *rule = set_site(
			&hooks->sites[hook->first_site + i], &g_array_index(sites, struct site, i),
			function->usdt ? function->usdt->semaphore_offset : 0);

		rule->lines = (1U << hook->probe->n_lines) - 1;
		rule->is_timed = hook->probe->timed;
		rule->first_op = hook->first_op;
		rule->n_entry_ops = program.n_entry_ops;
		rule->n_exit_ops = hook->n_ops - program.n_entry_ops;
	}
	for (uint32_t i = 0; i < hook->n_ops; i++)
		hooks->ops[hook->first_op + i] = g_array_index(program.ops, struct op, i);
	return publish(hooks, hook);
}

struct hook *hooks_add_helper(struct hooks *hooks, struct binary *binary, const char *name,
			      const struct site *site, enum rule_exit exit)
{
	struct hook *hook = take_hook(hooks, binary, hash_text(exit, name), 1, 0);

	if (!hook)
		return NULL;
	if (!hook->name) {
		hook->name = g_strdup(name);
		hook->sees_unwinding = exit != RULE_RETURNED;
	}

	struct site_rule *rule = set_site(&hooks->sites[hook->first_site], site, 0);

	hook->identity = hash_mix(hook->file_id, (uintptr_t)hook);
	rule->enters = false;
	rule->exit = exit;
	rule->condition = RULE_ALWAYS;
	return publish(hooks, hook);
}

void hooks_retire(struct hooks *hooks, uint64_t file_id, const GPtrArray *in_file, nanos_t now)
{
	pointer_each(struct hook, hook, in_file) {
		void *kind = GSIZE_TO_POINTER(hook->kind);

		g_assert(hook->file_id == file_id);
		hook->out = HOOK_RETIRED;
		hook->retired_at = now;
		g_clear_pointer(&hook->binary, binary_unref);
		if (!g_hash_table_contains(hooks->retired, kind))
			g_hash_table_insert(hooks->retired, kind, g_queue_new());
		g_queue_push_tail(g_hash_table_lookup(hooks->retired, kind), hook);
	}
	LOCKED(&hooks->lock);
	hash_each(struct known_return, known, hooks->returns)
		if (known->callee_file == file_id ||
		    (known->helper && known->helper->file_id == file_id))
			g_hash_table_iter_remove(&known_iter);
}

bool hook_continues(const struct hook *rest, const struct hook *head)
{
	return rest->is_clone && rest->file_id == head->file_id &&
	       symbol_continues(rest->symbol, head->symbol);
}

void hooks_note_moved(struct hooks *hooks, const char *name)
{
	LOCKED(&hooks->lock);
	g_hash_table_add(hooks->moved, (char *)name);
}

bool hooks_is_moved(struct hooks *hooks, const char *name)
{
	LOCKED(&hooks->lock);
	return g_hash_table_contains(hooks->moved, name);
}

static void *return_key(uint64_t callee_file, uint64_t address)
{
	return GSIZE_TO_POINTER(hash_mix(hash_mix(0, callee_file), address));
}

static void put_return(struct hooks *hooks, uint64_t callee_file, uint64_t address,
		       struct hook *helper)
{
	struct known_return known = { callee_file, helper };

	g_hash_table_insert(hooks->returns, return_key(callee_file, address),
			    g_memdup2(&known, sizeof(known)));
}

enum return_watch hooks_watch_return(struct hooks *hooks, const struct hook *callee,
				     uint64_t address, nanos_t time)
{
	LOCKED(&hooks->lock);

	const struct known_return *known =
		g_hash_table_lookup(hooks->returns, return_key(callee->file_id, address));

	if (known)
		return known->helper && !known->helper->out && known->helper->attached_at < time
			       ? RETURN_PROBED
			       : RETURN_UNPROBED;
	if (!callee->follows_tails || g_hash_table_size(hooks->returns) >= MAX_RETURNS)
		return RETURN_UNPROBED;
	put_return(hooks, callee->file_id, address, NULL);
	return RETURN_WANTED;
}

void hooks_note_return(struct hooks *hooks, uint64_t callee_file, uint64_t address,
		       struct hook *helper)
{
	LOCKED(&hooks->lock);
	put_return(hooks, callee_file, address, helper);
}
