/* What is going on right now: the requests that are stuck, and the threads that are blocked. */
#pragma once

#include "model/model.h"
#include "summary/overview.h"

#define STUCK_AFTER SECOND
#define MAX_STUCK 10
#define MAX_BLOCKED 200

/* Fills in those two lists, the description, and the stream's own counters. */
void status_report(const struct model *model, struct overview *overview);
