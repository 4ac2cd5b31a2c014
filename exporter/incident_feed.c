#include "exporter/incident_feed.h"

#include "summary/incidents.h"

struct told {
	struct incident
		incident; /* as last seen. It owns its trace and its headline, and no other text. */
	bool has_ended, is_listed;
};

struct incident_feed {
	incident_change_fn *tell;
	void *context;
	GArray *told; /* those that are still listed, or have yet to end */
};

static void told_clear(void *data)
{
	struct told *told = data;

	g_free((char *)told->incident.headline);
	incident_clear(&told->incident);
}

struct incident_feed *incident_feed_new(incident_change_fn *tell, void *context)
{
	struct incident_feed feed = { tell, context,
				      g_array_new(FALSE, TRUE, sizeof(struct told)) };

	g_array_set_clear_func(feed.told, told_clear);
	return g_memdup2(&feed, sizeof(feed));
}

void incident_feed_free(struct incident_feed *feed)
{
	g_array_unref(feed->told);
	g_free(feed);
}

static bool overlap(const struct incident *a, const struct incident *b)
{
	return a->start <= b->end && b->start <= a->end;
}

static bool is_still_there(const struct told *told, const struct overview *overview)
{
	array_each(const struct incident, incident, overview->incidents)
		if (incident->key == told->incident.key && overlap(incident, &told->incident))
			return true;
	return false;
}

/* A cause may become known only as its incident ends. */
static struct told *find_told(struct incident_feed *feed, const struct incident *incident,
			      const struct overview *overview)
{
	struct told *heir = NULL;

	array_each(struct told, told, feed->told) {
		if (told->is_listed || !overlap(incident, &told->incident))
			continue;
		if (told->incident.key == incident->key)
			return told;
		if (!is_still_there(told, overview))
			heir = told;
	}
	return heir;
}

void incident_feed_update(struct incident_feed *feed, const struct overview *overview, bool is_last)
{
	array_each(struct told, told, feed->told)
		told->is_listed = false;
	for (guint i = overview->incidents->len; i--;) {
		const struct incident *incident =
			&g_array_index(overview->incidents, struct incident, i);
		struct told *told = find_told(feed, incident, overview);

		if (!told ||
		    (told->has_ended && incident->end > told->incident.end + INCIDENT_GAP)) {
			if (!told) {
				g_array_set_size(feed->told, feed->told->len + 1);
				told = &g_array_index(feed->told, struct told, feed->told->len - 1);
			}
			told->has_ended = false;
			feed->tell(incident, false, feed->context);
		}
		told_clear(told);
		told->incident = *incident;
		told->incident.headline = g_strdup(incident->headline);
		told->incident.process = NULL;
		told->incident.worst = incident->worst ? trace_ref(incident->worst) : NULL;
		told->is_listed = true;
		if (!told->has_ended && !incident->lasts &&
		    (is_last || overview->now - incident->end > INCIDENT_GAP)) {
			told->has_ended = true;
			feed->tell(incident, true, feed->context);
		}
	}
	for (guint i = feed->told->len; i--;) {
		struct told *told = &g_array_index(feed->told, struct told, i);

		/* A stuck request that has just ended is not counted until the next tick. */
		if (told->is_listed || (!is_last && told->incident.stuck &&
					overview->now - told->incident.end < INCIDENT_GAP))
			continue;
		told->incident.lasts = false;
		if (!told->has_ended)
			feed->tell(&told->incident, true, feed->context);
		g_array_remove_index(feed->told, i);
	}
}
