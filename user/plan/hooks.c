#include "plan/hooks.h"

#include "binary/usdt.h"
#include "plan/compile.h"

/* What a hit takes from the target, in nanoseconds, as measured in a virtual machine. */
#define EMULATED_COST 1600
#define STEPPED_COST 6500

G_STATIC_ASSERT((int)RULE_STAYS == SITE_STAYS && (int)RULE_RETURNS == SITE_RETURNS &&
		(int)RULE_TAIL == SITE_TAIL && (int)RULE_LOOPS == SITE_LOOPS &&
		RULE_ALWAYS == SITE_ALWAYS);

static void free_hook(void *data)
{
	struct hook *hook = data;

	if (hook->probe) {
		g_free((void *)hook->probe->lines);
		g_free((void *)hook->probe->fields);
	}
	g_free(hook->probe);
	g_free(hook->fields);
	binary_unref(hook->binary);
	g_free(hook);
}

struct hooks *hooks_new(const struct kernel_options *options)
{
	struct hooks *hooks = g_new0(struct hooks, 1);

	hooks->draft = (struct kernel){ .options = *options,
					.rules = g_new0(struct site_rule, options->max_rules ?: 1),
					.ops = g_new0(struct op, options->max_ops ?: 1) };
	hooks->kernel = &hooks->draft;
	hooks->places = g_new0(struct site_place, options->max_rules);
	hooks->probes = g_new0(struct probe *, MIN(options->max_rules, MAX_PROBES));
	hooks->all = g_ptr_array_new_with_free_func(free_hook);
	hooks->return_sites = g_hash_table_new(NULL, NULL);
	g_mutex_init(&hooks->lock);
	return hooks;
}

void hooks_install(struct hooks *hooks, struct kernel *kernel)
{
	memcpy(kernel->rules, hooks->draft.rules, hooks->n_sites * sizeof(*kernel->rules));
	memcpy(kernel->ops, hooks->draft.ops, hooks->n_ops * sizeof(*kernel->ops));
	g_clear_pointer(&hooks->draft.rules, g_free);
	g_clear_pointer(&hooks->draft.ops, g_free);
	hooks->kernel = kernel;
}

void hooks_free(struct hooks *hooks)
{
	g_free(hooks->draft.rules);
	g_free(hooks->draft.ops);
	g_mutex_clear(&hooks->lock);
	g_hash_table_unref(hooks->return_sites);
	g_ptr_array_unref(hooks->all);
	g_free(hooks->probes);
	g_free(hooks->places);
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
	/* Lets tests hold the cheap sites against the obvious ones. */
	if (g_getenv("WAITSPAN_PLAIN_SITES"))
		flags |= PLAN_PLAIN;
	return plan_function(function, flags, error);
}

static struct hook *add_hook(struct hooks *hooks, struct binary *binary, const char *name)
{
	struct hook *hook = g_new0(struct hook, 1);

	hook->binary = binary_ref(binary);
	hook->name = name;
	hook->identity = hook;
	hook->first_site = hooks->n_sites;
	g_ptr_array_add(hooks->all, hook);
	return hook;
}

static struct site_rule *add_site(struct hooks *hooks, struct hook *hook, const struct site *site,
				  uint64_t semaphore)
{
	uint32_t index = hooks->n_sites++;

	hook->n_sites++;
	hooks->places[index] = (struct site_place){ hook, site->offset, semaphore };
	hooks->kernel->rules[index] = (struct site_rule){
		.address = site->address,
		.frame_offset = site->frame_offset,
		.frame_in_bp = site->frame_base == FRAME_BP,
		.enters = site->enters,
		.exit = site->exit,
		.condition = site->condition,
		.cost = site->emulated ? EMULATED_COST : STEPPED_COST,
	};
	return &hooks->kernel->rules[index];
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
			hook->is_essential |= field->kind != FIELD_ATTR;
			hook->fields[probe->n_fields] = field;
			fields[probe->n_fields++] =
				(struct probe_field){ field->kind, probe->n_lines, field->name };
		}
		lines[probe->n_lines++] = (struct probe_line){
			line->role, is_root && profile_has_role(use->profile, ROLE_END), line->name
		};
	}
	probe->lines = lines;
	probe->fields = fields;
}

static void add_probe_sites(struct hooks *hooks, struct hook *hook, const GArray *sites,
			    const struct program *program, uint64_t semaphore)
{
	array_each(struct site, site, sites) {
		struct site_rule *rule = add_site(hooks, hook, site, semaphore);

		rule->lines = (1U << hook->probe->n_lines) - 1;
		rule->is_timed = hook->probe->timed;
		rule->first_op = hooks->n_ops;
		rule->n_entry_ops = program->n_entry_ops;
		rule->n_exit_ops = program->ops->len - program->n_entry_ops;
	}
	array_each(struct op, op, program->ops)
		hooks->kernel->ops[hooks->n_ops++] = *op;
}

struct hook *hooks_add_probe(struct hooks *hooks, const struct function *function,
			     const GArray *uses, const GArray *sites, bool with_source,
			     GError **error)
{
	const struct kernel_options *limits = &hooks->kernel->options;
	g_auto(Program) program = { 0 };

	if (!compile(function, uses, &program, error))
		return NULL;
	if (hooks->n_probes == MAX_PROBES || hooks->n_sites + sites->len > limits->max_rules ||
	    hooks->n_ops + program.ops->len > limits->max_ops) {
		(void)fail_usage(error,
				 "too many probes: the limits are %u functions, %u sites and %u "
				 "steps of expressions\n  name fewer functions",
				 MAX_PROBES, limits->max_rules, limits->max_ops);
		return NULL;
	}

	struct hook *hook = add_hook(hooks, function->binary, function_name(function));
	struct probe *probe = hook->probe = g_new0(struct probe, 1);

	hook->identity = hook->function = function;
	hook->is_clone = function_is_clone(function);
	probe->id = hooks->n_probes;
	probe->name = hook->name;
	probe->timed = is_timed(function, uses);
	if (with_source && !function_source(function, &probe->code_file, &probe->code_line))
		probe->code_file = NULL;
	describe_lines(hook, uses);
	add_probe_sites(hooks, hook, sites, &program,
			function->usdt ? function->usdt->semaphore_offset : 0);
	hooks->probes[probe->id] = probe;
	g_atomic_int_inc(&hooks->n_probes);
	return hook;
}

struct hook *hooks_add_helper(struct hooks *hooks, struct binary *binary, const char *name,
			      const struct site *site, enum rule_exit exit)
{
	if (hooks->n_sites == hooks->kernel->options.max_rules)
		return NULL;

	struct hook *hook = add_hook(hooks, binary, name);
	struct site_rule *rule = add_site(hooks, hook, site, 0);

	hook->sees_unwinding = exit != RULE_RETURNED;
	rule->enters = false;
	rule->exit = exit;
	rule->condition = RULE_ALWAYS;
	return hook;
}

void hooks_mute(struct hooks *hooks, struct hook *hook)
{
	g_atomic_int_set(&hook->is_removed, true);
	for (uint32_t i = 0; i < hook->n_sites; i++)
		hooks->kernel->rules[hook->first_site + i].muted = true;
}

static void *return_key(const struct binary *callee, uint64_t address)
{
	return GSIZE_TO_POINTER(hash_mix(hash_mix(0, (uintptr_t)callee), address));
}

bool hooks_find_return(struct hooks *hooks, const struct binary *callee, uint64_t address,
		       struct hook **hook)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hooks->lock);

	*hook = NULL;
	return g_hash_table_lookup_extended(hooks->return_sites, return_key(callee, address), NULL,
					    (void **)hook);
}

void hooks_note_return(struct hooks *hooks, const struct binary *callee, uint64_t address,
		       struct hook *hook)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hooks->lock);

	g_hash_table_insert(hooks->return_sites, return_key(callee, address), hook);
}
