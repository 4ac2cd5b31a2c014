/* Tries what a capture needs, on this very process, and says what each lack would cost. */
#pragma once

#include "base/base.h"

enum finding_grade {
	FINDING_GOOD,
	FINDING_LIMITED, /* tracing works, with less */
	FINDING_FATAL,
};

struct finding {
	enum finding_grade grade;
	const char *subject;
	char *text; /* any further lines are the remedy */
};

/* A GArray of struct finding, which frees their text. */
GArray *checkup(void);

void add_finding(GArray *findings, enum finding_grade grade, const char *subject,
		 const char *format, ...) G_GNUC_PRINTF(4, 5);
