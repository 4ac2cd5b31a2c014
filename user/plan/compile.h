/* From the conditions and fields of a function's lines to the ops of bpf/probes.h. */
#pragma once

#include "binary/function.h"
#include "bpf/probes.h"
#include "spec/profile.h"

/* A profile's line, as it applies to one function. */
struct use {
	const struct profile *profile;
	const struct spec_line *line;
};

/* An op whose counts tell whether the running build is as the profile supposes. */
struct supposition {
	uint32_t op; /* in its program */
	const char *origin;
	const char *text; /* of the assumption, or the learned offset's name */
};

typedef struct program {
	GArray *ops; /* of struct op: the conditions, the entry's fields, then the exit's */
	unsigned n_entry_ops;
	GArray *suppositions; /* of struct supposition */
	char *omission;       /* why a built-in profile's field or line was left out; or NULL */
} Program;

/* Fields are numbered across the lines, in order. `program` is to be cleared even on failure. */
bool program_compile(const struct function *function, const GArray *uses, struct program *program,
		     GError **error);
void program_clear(struct program *program);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Program, program_clear)

/* Whether the function's debug information has the members that the expression names. */
bool members_resolve(const struct function *function, const struct expr *expr);

bool line_reads_arguments(const struct spec_line *line);
