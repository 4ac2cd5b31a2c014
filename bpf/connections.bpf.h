/*
 * When a target's TCP connection held its bytes up. There is no hook on packets: the socket's own
 * counters are read whenever its owner uses it, and at each scan.
 */
#pragma once

#include "bpf/arrivals.bpf.h"

#define LEAST_HOLD_UP (10 * MILLISECOND)
#define LONGEST_UNCHECKED (1200 * MILLISECOND)

static __always_inline void report_hold_up(const struct message_record *message, enum reason reason,
					   __u64 start, __u64 end)
{
	struct connection_record record = {};

	record.head = message->head;
	record.head.type = RECORD_CONNECTION;
	record.outgoing = message->outgoing;
	record.object = message->object;
	record.reason = reason;
	record.start = start;
	record.end = end;
	if (end >= start + LEAST_HOLD_UP)
		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
}

/* Less than a packet waits for the acknowledgement of an earlier one. */
static __always_inline bool is_held_by_nagle(struct tcp_sock *tcp)
{
	__u32 unsent = PEEK(tcp, write_seq) - PEEK(tcp, snd_nxt);

	return unsent && unsent < PEEK(tcp, mss_cache) && PEEK(tcp, packets_out);
}

/* `message` has its head and says which connection it is. */
__noinline int check_connection(const struct message_record *message, __u64 address)
{
	struct tcp_sock *tcp = (void *)address;
	__u32 window = window_ticks(tcp);
	bool uses_nagle = !BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle);

	/* A receive starts the log in any case, so that a first hold-up has something to differ
	 * from. */
	if (!message || !(window || PEEK(tcp, total_retrans) || uses_nagle ||
			  message->head.type == RECORD_RECEIVE))
		return 0;

	struct arrival_log *log = find_log((void *)address) ?: start_log((void *)address);

	if (!log)
		return 0;

	__u64 now = message->head.time, since = now - LONGEST_UNCHECKED;
	__u64 last_sent = now - ((__u32)bpf_jiffies64() - PEEK(tcp, lsndtime)) * jiffy_ns;
	__u32 lost = packets_lost(tcp);
	__s32 full_for = window - log->window_ticks;

	if (since < log->checked_at)
		since = log->checked_at;
	/* A slow reader draws retransmits too, with nothing lost. */
	if (full_for > 0 && full_for * jiffy_ns >= LEAST_HOLD_UP)
		report_hold_up(message, REASON_RECEIVE_WINDOW, now - full_for * jiffy_ns, now);
	else if (PEEK((struct inet_connection_sock *)tcp, icsk_retransmits))
		report_hold_up(message, REASON_RETRANSMIT, since, now);
	else if ((__s32)(lost - log->packets_lost) > 0)
		report_hold_up(message, REASON_RETRANSMIT, since,
			       PEEK(tcp, packets_out) ? now : last_sent);
	else if (log->held_since && message->head.type == RECORD_RECEIVE)
		report_hold_up(message, REASON_NAGLE, log->held_since, last_sent);
	if (full_for < 0 || full_for * jiffy_ns >= LEAST_HOLD_UP)
		log->window_ticks = window;
	log->packets_lost = lost;
	log->checked_at = now;
	if (message->head.type != RECORD_UNREAD)
		log->held_since = uses_nagle && is_held_by_nagle(tcp) ? now : 0;
	return 0;
}
