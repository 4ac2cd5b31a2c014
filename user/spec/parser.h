/* What the files of this folder share. */
#pragma once

#include "spec/profile.h"
#include "spec/scanner.h"

/* Each table's keys, and each list's strings, are in `strings`. */
struct profile_details {
	GStringChunk *strings;
	GPtrArray *blocks;     /* all else that lines point to */
	GPtrArray *tables;     /* of number names */
	GHashTable *lets;      /* name to struct let */
	GHashTable *enums;     /* name to one of `tables` */
	GHashTable *learned;   /* name to struct learned_offset */
	GPtrArray *states;     /* for each `state`, its text and then its globs, NULL-ended */
	GPtrArray *roles;      /* the same for each `role` */
	GArray *inspections;   /* struct spec_line */
	GHashTable *dialects;  /* a redacted attribute's name to its enum sql_dialect */
	GHashTable *key_sizes; /* a key's name to the length of its list */
	GHashTable *redacted;  /* attribute name to the place where it was named */
	GPtrArray *matches;    /* a NULL-ended list of globs for each `match` */
	GPtrArray *build_ids;
	GArray *tripwires;     /* struct spec_line */
	GArray *fallbacks;     /* struct spec_line */
	const char **instance; /* the name with its {}, the options, NULL */
};

/* A copy that lives as long as the profile. */
void *profile_keep(struct profile *profile, const void *data, size_t size);

/* An empty table from numbers to names that lives as long as the profile, and adding to one. */
GHashTable *profile_number_names(struct profile *profile);
bool number_names_add(GHashTable *names, uint64_t number, const char *name);

static inline bool field_is_key(enum field_kind kind)
{
	return kind >= FIELD_TO && kind <= FIELD_RECV;
}

struct parser {
	struct scanner scanner;
	struct profile *profile;
	const char *parameter; /* of the `let` being read, or NULL */
	unsigned depth;        /* of the expression being read */
	bool is_deep;          /* what has been read can't be evaluated in the kernel */
	bool is_inspecting;    /* it is reading an `inspect` line, which allows that */
	bool is_learning;      /* it is reading the conditions of a `learn` */
};

/* Each reads one construct, or sets the scanner's error. */

/* Returns how many expressions the list has, or 0. */
unsigned parse_exprs(struct parser *parser, struct expr exprs[MAX_FIELD_EXPRS]);
/* After "if=" or "assume=". */
bool parse_condition(struct parser *parser, struct spec_condition *condition);
/* What follows the keyword. */
bool parse_let(struct parser *parser);
bool parse_learn(struct parser *parser);
bool parse_inspect(struct parser *parser);
/* Into `field->exprs`, which has room for a list. Returns how many expressions, or 0. */
unsigned parse_attribute_value(struct parser *parser, struct spec_field *field);
/* A SPEC. Completes `line`, whose role and origin are set, and adds it to the profile. */
bool parse_spec(struct parser *parser, struct spec_line *line);

/* The name for a new `let`, `learn` or `enum`, or NULL. */
const char *parse_new_name(struct parser *parser);
