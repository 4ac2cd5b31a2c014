/*
 * Profiles: what to probe and what to read there, parsed from the language of docs/language.md.
 *
 * Parsing needs no binary. A profile owns all that it points to. Mistakes are usage errors that
 * start "FILE:LINE:COLUMN: " and show the line.
 */
#pragma once

#include "event/event.h"
#include "spec/expr.h"

#define MAX_PROFILE_BYTES (1 << 20)
#define MAX_PROFILE_LINES 4096
#define MAX_LINE_FIELDS 32
#define MAX_FIELD_EXPRS 6

enum sql_dialect {
	SQL_NONE,
	SQL_STANDARD,
	SQL_MYSQL,
};

/*
 * An attribute has one expression, a number or text; a traceparent has one, always text. Keys and
 * ids are lists of numbers. Only attributes, `to` and `send` of roots and spans may use `ret`.
 */
struct spec_field {
	enum field_kind kind;
	const char *name; /* the attribute's, key's or peer's; "" for the other kinds */
	const char *text; /* of a template, which has no expression */
	struct expr *exprs;
	uint8_t n_exprs;
	/* Private: see field_number_name() and field_redact(). */
	enum sql_dialect redacted;
	GHashTable *names;
	const struct profile *profile; /* of FIELD_INSPECT */
};

static inline bool field_is_attribute(enum field_kind kind)
{
	return kind == FIELD_ATTR || kind == FIELD_ROOT_ATTR;
}

/* Whether such a field only describes a hit, so that requests are whole without it. */
static inline bool field_is_label(enum field_kind kind)
{
	return kind == FIELD_ATTR || kind >= FIELD_PEER;
}

enum target_kind {
	TARGET_NAME,    /* `function` is a symbol, a demangled name or a glob */
	TARGET_ADDRESS, /* `address`, as the file's symbol table would give it */
	TARGET_USDT,    /* `provider`, and the probe's name in `function` */
};

struct spec_line {
	enum probe_role role;
	enum target_kind target;
	const char *file;     /* as written: a path, or a base name or glob; NULL for any */
	const char *function; /* or several, with "|" between them */
	const char *takes;    /* a glob for its parameters, to choose among overloads; or NULL */
	const char *provider;
	uint64_t address;
	const char *name;   /* `name=`, or NULL */
	const char *origin; /* for messages: "ceph-osd:12", "--span" */
	bool optional;      /* where the function doesn't exist, skip the line in silence */
	bool is_point;      /* only the entry is probed: a mark, an end, USDT, or `timed=no` */
	bool since_arrival, until_written, holder_in_request, holder_is_session, splits_on_change;
	bool holder_is_timer;
	enum request_kind kind;
	bool fallback, tripwire; /* private */
	uint8_t n_conditions, n_fields;
	struct spec_condition *conditions; /* all must hold */
	struct spec_field *fields;
};

struct profile {
	const char *name;    /* a built-in's, a file's base name, or "command line" */
	const char *summary; /* the first comment line, or "" */
	const char *service; /* or NULL */
	bool built_in;
	GArray *lines;                   /* struct spec_line */
	struct profile_details *details; /* private */
};

#define profile_line(profile, i) (&g_array_index((profile)->lines, struct spec_line, i))

/* An empty profile for the command line's probes, and adding `--root SPEC` and the like to it. */
struct profile *profile_new(void);
bool profile_add_spec(struct profile *profile, enum probe_role role, const char *spec,
		      GError **error);

/* `--profile NAME|FILE`. A built-in's name wins over a file's, unless that has a slash. */
struct profile *profile_load(const char *name, GError **error);
struct profile *profile_parse(const char *name, const char *text, size_t length, GError **error);

void profile_free(struct profile *profile);
typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The built-in profiles' names, in order and ending in NULL; and one's text, or NULL. */
const char *const *profile_built_in_names(void);
const char *profile_built_in_text(const char *name);

/* What the event stream is told of one of its lines. */
struct probe_line profile_probe_line(const struct profile *profile, const struct spec_line *line);

bool profile_has_role(const struct profile *profile, enum probe_role role);
/* Some line has a `to`, `from`, `send` or `recv`. */
bool profile_has_keys(const struct profile *profile);

/* Whether a `match` line holds for a process. `files` are the paths that it maps, NULL-ended. */
bool profile_matches(const struct profile *profile, const char *const *files);

/* What the `instance` line makes of a NULL-ended command line, "osd.1"; or NULL. Free it. */
char *profile_instance(const struct profile *profile, const char *const *arguments);

/* What its `state` lines call being in that function; or NULL. */
const char *profile_frame_state(const struct profile *profile, const char *function);

/* What its `role` lines call a process that is in that function; or NULL. */
const char *profile_frame_role(const struct profile *profile, const char *function);

/* The inspection that each thread gets which is blocked as tracing begins. */
#define INSPECTION_AT_ATTACH "at_attach"
/* Its `inspect` lines, of struct spec_line. Each has its inspection's name in `function`. */
const GArray *profile_inspections(const struct profile *profile);

/* True if the profile lists this build id (hexadecimal; may be NULL), or lists none at all. */
bool profile_offsets_hold(const struct profile *profile, const char *build_id);

/* Whether debug information resolves each STEP_MEMBER of `expr` at the line's function. */
typedef bool members_resolve_fn(const struct spec_line *line, const struct expr *expr,
				void *context);

/*
 * What remains for a process in which a probed file fails profile_offsets_hold(): expressions
 * without offsets, and named members where they resolve (`resolves` may be NULL). It may have no
 * lines. It borrows from `profile`, so free it first. `*notice` is set to one message for the
 * user, which the caller frees, or to NULL if nothing was lost.
 */
struct profile *profile_without_offsets(const struct profile *profile, members_resolve_fn *resolves,
					void *context, char **notice);

/*
 * Leaves only what `watch` times requests by: the `tripwire` lines, or else the roots and ends. A
 * root keeps the one key that an end takes, and an end its `from` keys. False if no line is left,
 * since those alone would not show where a request ends.
 */
bool profile_reduce_to_tripwire(struct profile *profile);

/* Whether any of its expressions starts from that base. */
bool field_uses(const struct spec_field *field, enum expr_base base);

/* The text that stands for a number read for this field (an `enum`, a constant); or NULL. */
const char *field_number_name(const struct spec_field *field, uint64_t number);

/* Makes text read for this field final, in place. Call it before the text goes anywhere. */
void field_redact(const struct spec_field *field, char *text);
