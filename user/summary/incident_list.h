/* When two incidents are one, and the list that a person should see. */
#pragma once

#include "summary/overview.h"

/* Of one request, and as yet without `worst`. */
struct incident incident_of_request(nanos_t start, const struct cause *cause);
/* Takes a reference. */
void incident_set_worst(struct incident *incident, struct trace *head);

/* Whether they have one cause, and are near in time. */
bool incident_goes_on_in(const struct incident *incident, const struct incident *next);
/* Takes in the other's time and requests. */
void incident_extend(struct incident *incident, const struct incident *other);

/* Adds a copy to the overview's, or joins it to one that is there. */
void incident_list_add(struct overview *overview, const struct incident *incident);
/* Adds the stops, folds each aftermath into its incident, and finds what lasts and what recurs. */
void incident_list_finish(struct overview *overview);
