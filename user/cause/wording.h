/* The one place that puts a cause into words. Free what each function returns. */
#pragma once

#include "cause/cause.h"

/* "rsync (8812)" */
char *thread_text(const char *name, uint32_t tid);
/* What a thread was blocked on: `object`, else "futex 0x55d0c0de1040", else NULL. */
char *object_text(const char *object, uint64_t futex);
/* "rocksdb:high in FlushJob::Run, fdatasync /db/000042.sst". `object` may be NULL. */
char *place_text(const struct place *place, const char *object);

/* What the culprit was blocked on, or who had its CPU; or NULL. */
char *cause_object_text(const struct cause *cause);
/* NULL for none. Not to be freed. */
const char *doubt_text(enum doubt doubt);
/* Who did what, with no times: "osd.1 (4711) was stopped (by a signal or a debugger)". */
char *cause_headline(const struct cause *cause);
/* One sentence that tells the chain from the culprit to the request; NULL if there is none. */
char *cause_sentence(const struct cause *cause);
