/* Reports each incident of successive overviews once as it starts, and once as it ends. */
#pragma once

#include "summary/overview.h"

typedef void incident_change_fn(const struct incident *incident, bool has_ended, void *context);

struct incident_feed;

struct incident_feed *incident_feed_new(incident_change_fn *tell, void *context);
void incident_feed_free(struct incident_feed *feed);
/* With `is_last`, nothing more will be heard of those that are over, so they end at once. */
void incident_feed_update(struct incident_feed *feed, const struct overview *overview,
			  bool is_last);
