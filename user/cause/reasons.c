#include "cause/reasons.h"

#include "base/each.h"
#include "event/syscalls.h"
#include "model/disks.h"
#include "model/hold_ups.h"
#include "path/messages.h"

/* No healthy drive takes this long over one request. */
#define SLOW_SERVICE (15 * MILLISECOND)
/* A drive that moves this much is loaded, if much is also waiting for it, and not slow. */
#define LOADED_BYTES_PER_SECOND (10 << 20)
#define LOADED_BYTES_WAITING (512 << 10)
#define DEEP_QUEUE 8
/* Only waits this long, and this large a part of their activity, are asked for their reasons. */
#define LEAST_ASKED (10 * MILLISECOND)
#define MOST_ASKED 64

static const struct process *process_of(const struct source *source, uint32_t pid)
{
	return g_hash_table_lookup(source->processes, GUINT_TO_POINTER(pid));
}

/* A server's own children are one daemon with it. Two targets side by side are not. */
static bool is_same_daemon(const struct process *ours, uint32_t pid)
{
	const struct process *theirs = process_of(ours->source, pid);
	const struct process *parent =
		ours->is_target ? ours : process_of(ours->source, ours->parent_pid);

	/* By its id, since one that has exited is no longer listed. */
	return pid == ours->pid || (theirs && parent && parent->is_target &&
				    (theirs == parent || theirs->parent_pid == parent->pid));
}

/* A checkpointer is told from its server's other processes. */
static const char *name_of(const struct process *ours, const struct disk_user *user)
{
	const struct process *process = process_of(ours->source, user->pid);

	return process ? process_label(process) : *user->name ? user->name : NULL;
}

/* Sets the holder to the program with the most, by bytes or else by requests. True if it is ours.
 */
static bool find_main_user(struct underlying *found, const struct disk_window *window,
			   const struct process *ours, bool by_bytes)
{
	double all = by_bytes ? window->sum.bytes : window->sum.requests;
	bool is_ours = false;

	for (int i = 0; i < window->sum.n_users; i++) {
		const struct disk_user *user = &window->users[i];
		bool is_own = is_same_daemon(ours, user->pid);
		double amount = 0, by_journal = 0;

		for (int k = 0; k < window->sum.n_users; k++) {
			const struct disk_user *other = &window->users[k];

			if (name_of(ours, other) != name_of(ours, user) ||
			    window->cgroups[k] != window->cgroups[i] ||
			    is_same_daemon(ours, other->pid) != is_own)
				continue;
			amount += by_bytes ? other->bytes : other->requests;
			by_journal +=
				other->by_journal * (by_bytes ? other->bytes : other->requests);
		}
		/* The top cgroup has all that the kernel writes for nobody that we know. */
		if (amount / all <= found->share ||
		    (!user->pid && (!window->cgroups[i] || !window->cgroups[i][1])))
			continue;

		found->share = MIN(1, amount / all);
		found->pid = user->pid;
		found->process = name_of(ours, user);
		found->cgroup = window->cgroups[i];
		found->reason = 2 * by_journal > amount      ? REASON_JOURNAL
				: is_own                     ? REASON_OWN_LOAD
				: user->pid || found->cgroup ? REASON_NEIGHBOUR
							     : REASON_NONE;
		is_ours = is_own;
	}
	return is_ours;
}

/* Each request's latency would blame the drive for its queue, so this goes by what it got done. */
static struct underlying judge_disk(const struct disk_window *window, const struct process *ours)
{
	const struct disk_event *sum = &window->sum;
	struct underlying load = { .disk = sum->name },
			  drive = { REASON_DEVICE, .disk = sum->name };
	nanos_t busy = MAX(sum->busy, MICROSECOND), latency = sum->latency / sum->requests;
	double depth = (double)sum->latency / busy;

	if ((double)sum->bytes * SECOND / busy >= LOADED_BYTES_PER_SECOND &&
	    (double)sum->bytes_waiting * MICROSECOND / busy >= LOADED_BYTES_WAITING) {
		/* A reader and its own read-ahead are not a load that it waits behind. */
		bool is_alone =
			find_main_user(&load, window, ours, true) && depth < DEEP_QUEUE / 2.0;

		return load.share >= 0.5 && !is_alone ? load
						      : (struct underlying){ .disk = sum->name };
	}
	drive.service_time = 2 * sum->solo_latency >= latency ? MIN(latency, sum->solo_latency)
							      : busy / sum->requests;
	if (drive.service_time >= SLOW_SERVICE || 2 * drive.service_time >= latency)
		return drive;
	if (depth >= DEEP_QUEUE && !find_main_user(&load, window, ours, false) &&
	    load.share >= 2.0 / 3) {
		load.by_requests = true;
		return load;
	}
	return (struct underlying){ .disk = sum->name };
}

static struct underlying of_disk(const struct interval *segment)
{
	const struct process *process = segment->timeline->process;
	struct underlying plain = { .reason = segment->reason };
	struct disk_window window;

	if (!disks_sum(process->source, segment->wait->object, segment->start, segment->end,
		       &window))
		return plain;
	plain.disk = window.sum.name;
	if (2 * window.busy < window.length || segment->reason == REASON_DIRTY_PAGES)
		return plain;

	struct underlying found = judge_disk(&window, process);

	/* Thrashing looks like this until a page has been seen to be read twice. */
	if (found.reason == REASON_OWN_LOAD && found.pid == process->pid &&
	    segment->timeline->cgroups[CONTROLLER_MEMORY] && syscall_reads(segment->wait->syscall))
		return plain;
	return found.reason ? found : plain;
}

static enum reason of_wait(const struct timeline *timeline, const struct wait *wait,
			   const struct interval *segment)
{
	struct connection_clues clues = { .socket = wait->object,
					  .reader =
						  segment->end == wait->woken ? timeline->tid : 0 };

	return hold_ups_reason(timeline->process->source, &clues, segment->start, segment->end);
}

/* The connection may be the waiting thread's own, or that of any thread that waits for it. */
static enum reason of_network(const struct path *path, const struct interval *segment)
{
	enum reason reason =
		segment->wait ? of_wait(segment->timeline, segment->wait, segment) : REASON_NONE;

	for (const struct hop *hop = path ? path_hop(path, segment->hop) : NULL; hop && !reason;
	     hop = hop->kind == HOP_WAKE ? path_hop(path, hop->parent) : NULL) {
		const struct call *from = hop->handoff.from;

		if (hop->kind == HOP_WAKE && hop->wait)
			reason = of_wait(path_hop(path, hop->parent)->timeline, hop->wait, segment);
		else if (from)
			reason = hold_ups_reason(
				from->timeline->process->source,
				&(struct connection_clues){ .outgoing = messages_connection(from) },
				segment->start, segment->end);
	}
	return reason;
}

struct underlying reasons_find(const struct path *path, const struct interval *segment)
{
	char *const *cgroups = segment->timeline->cgroups;
	struct underlying found = { .reason = segment->reason };

	if (segment->activity == ACTIVITY_DISK && segment->wait)
		return of_disk(segment);
	if (segment->activity == ACTIVITY_NETWORK && !found.reason)
		found.reason = of_network(path, segment);
	if (found.reason == REASON_CPU_LIMIT)
		found.cgroup = cgroups[CONTROLLER_CPU];
	else if (found.reason == REASON_IO_LIMIT)
		found.cgroup = cgroups[CONTROLLER_IO];
	else if (found.reason == REASON_RECLAIM || found.reason == REASON_THRASHING)
		found.cgroup = cgroups[CONTROLLER_MEMORY];
	return found;
}

struct underlying reasons_of_cause(const struct path *path, const struct interval *culprit,
				   nanos_t total)
{
	struct underlying own = reasons_find(path, culprit), best = { 0 };
	nanos_t times[N_REASONS] = { 0 }, asked = 0, least = MAX(LEAST_ASKED, total / MOST_ASKED);

	if (own.reason || culprit->end - culprit->start < least)
		return own;
	array_each(const struct interval, segment, &path->segments) {
		if (segment->activity != culprit->activity ||
		    segment->timeline != culprit->timeline || segment->end - segment->start < least)
			continue;

		struct underlying found = segment == culprit ? own : reasons_find(path, segment);

		asked += segment->end - segment->start;
		times[found.reason] += segment->end - segment->start;
		if (found.reason && (!best.reason || times[found.reason] >= times[best.reason]))
			best = found;
	}
	return best.reason && 2 * times[best.reason] >= asked && 2 * asked >= total ? best : own;
}

bool reasons_is_our_probe(const struct path *path, nanos_t duration)
{
	nanos_t trapped = 0;

	array_each(const struct hop, hop, &path->hops)
		if (hop->wait && hop->wait->reason == REASON_PROBE)
			trapped += hop->end - hop->start;
	return trapped && 2 * trapped >= duration;
}
