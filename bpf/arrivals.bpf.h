/*
 * When the bytes in a target's socket arrived. Each socket has a short log of marks, and a mark
 * says that all before some position had arrived by some time. A position is a sequence number in
 * TCP, and a count of buffers in a Unix socket. Whatever goes missing from a log makes an answer
 * later than the truth, and so never invents a delay.
 */
#pragma once

#include "bpf/cache.bpf.h"
#include "bpf/interrupts.bpf.h"

#define MARKS 8

/* The length of a tick of the kernel's `jiffies`. */
const volatile __u64 jiffy_ns;

struct arrival_log {
	__u64 times[MARKS];
	__u32 ends[MARKS];
	__u32 n_marks;
	/* Unix: how many buffers have come, and the one in which the next receive starts. */
	__u32 n_buffers, next_buffer;
	/* Until a receive has been seen: the position up to which unseen ones are accounted for. */
	__u32 deduced_to, has_seen_receive;
	/* TCP: what connections.bpf.h saw last. */
	__u32 packets_lost, window_ticks;
	__u64 checked_at, held_since;
};

/* By the address of the struct sock. A closed socket's log is the least recently used. */
DEFINE_MAP(arrival_logs, BPF_MAP_TYPE_LRU_HASH, __u64, struct arrival_log, K_MAX_SOCKETS);

static const struct arrival_log blank_log;

enum stream_kind {
	NOT_A_STREAM,
	STREAM_TCP,
	STREAM_UNIX,
};

static __always_inline enum stream_kind stream_kind_of(struct sock *socket)
{
	__u16 family = PEEK(socket, __sk_common.skc_family);

	if (PEEK(socket, sk_type) != SOCK_STREAM)
		return NOT_A_STREAM;
	if (family == AF_UNIX)
		return STREAM_UNIX;
	return (family == AF_INET || family == AF_INET6) && PEEK(socket, sk_protocol) == IPPROTO_TCP
		       ? STREAM_TCP
		       : NOT_A_STREAM;
}

static __always_inline bool is_listening(struct sock *socket)
{
	return PEEK(socket, __sk_common.skc_state) == TCP_LISTEN;
}

/* What a listener shares with the connections that it accepts: its bound port, or its address. */
static __always_inline __u64 listener_key(struct sock *socket, enum stream_kind kind)
{
	if (kind == STREAM_UNIX)
		return hash_mix(kind, (__u64)PEEK((struct unix_sock *)socket, addr));
	return hash_mix((__u64)PEEK((struct inet_connection_sock *)socket, icsk_bind_hash),
			PEEK(socket, __sk_common.skc_num));
}

enum listener {
	LISTENER_UNKNOWN,
	LISTENER_OF_ANYONE,
	LISTENER_OF_TARGET, /* so a connection has a log from its first byte, before the accept */
};

static __always_inline enum listener listener_of(struct sock *socket, enum stream_kind kind)
{
	__u32 listener;

	return cache_get(listener_key(socket, kind), &listener) ? listener : LISTENER_UNKNOWN;
}

static __always_inline void note_listener(struct sock *socket, enum stream_kind kind,
					  enum listener listener)
{
	if (listener_of(socket, kind) < listener)
		cache_put(listener_key(socket, kind), listener);
}

/*
 * For a connection whose listener we have never met. Its port is from bind(), not connect(); and
 * only the end that connected counts its SYN among the bytes that were acknowledged.
 */
static __always_inline bool seems_accepted(struct sock *socket)
{
	struct tcp_sock *tcp = (void *)socket;
	struct inet_bind_bucket *port = PEEK((struct inet_connection_sock *)socket, icsk_bind_hash);

	/* The counters hold still while nothing is on its way. */
	return port && PEEK(port, fastreuse) >= 0 &&
	       PEEK(socket, __sk_common.skc_state) == TCP_ESTABLISHED &&
	       PEEK(tcp, snd_una) == PEEK(tcp, write_seq) &&
	       PEEK(tcp, bytes_sent) - PEEK(tcp, bytes_retrans) == PEEK(tcp, bytes_acked) &&
	       PEEK(tcp, snd_una) == PEEK(tcp, write_seq);
}

static __always_inline struct arrival_log *find_log(struct sock *socket)
{
	return bpf_map_lookup_elem(&arrival_logs, &socket);
}

/* A retransmit that the peer had no need of is reported back, and was no loss. */
static __always_inline __u32 packets_lost(struct tcp_sock *tcp)
{
	return PEEK(tcp, total_retrans) - PEEK(tcp, dsack_dups);
}

/* For how long in all the peer's receive window has kept it from sending. */
static __always_inline __u32 window_ticks(struct tcp_sock *tcp)
{
	__u32 ticks = peek(&tcp->chrono_stat[TCP_CHRONO_RWND_LIMITED - 1], sizeof(ticks));

	if (BPF_CORE_READ_BITFIELD_PROBED(tcp, chrono_type) == TCP_CHRONO_RWND_LIMITED)
		ticks += (__u32)bpf_jiffies64() - PEEK(tcp, chrono_start);
	return ticks;
}

static __noinline struct arrival_log *start_log(struct sock *socket)
{
	bpf_map_update_elem(&arrival_logs, &socket, &blank_log, BPF_NOEXIST);

	struct arrival_log *log = find_log(socket);

	if (log && stream_kind_of(socket) == STREAM_TCP)
		log->deduced_to = PEEK((struct tcp_sock *)socket, copied_seq);
	/* Until its first answer has been read, all that a connection has counted is new. */
	if (log && stream_kind_of(socket) == STREAM_TCP &&
	    PEEK((struct tcp_sock *)socket, data_segs_in) > 1) {
		log->packets_lost = packets_lost((void *)socket);
		log->window_ticks = peek(
			&((struct tcp_sock *)socket)->chrono_stat[TCP_CHRONO_RWND_LIMITED - 1], 4);
	}
	return log;
}

/* The positions from `first` up to `end`. */
struct positions {
	__u32 first, end;
};

static __always_inline struct positions unread_in(struct sock *socket, enum stream_kind kind,
						  const struct arrival_log *log)
{
	struct tcp_sock *tcp = (void *)socket;
	struct positions unread;

	if (kind == STREAM_TCP) {
		unread.first = PEEK(tcp, copied_seq);
		unread.end = PEEK(tcp, rcv_nxt);
	} else {
		unread.end = log->n_buffers;
		unread.first = unread.end - PEEK(socket, sk_receive_queue.qlen);
	}
	return unread;
}

/* The time of the earliest mark that covers position `first`; or 0. */
__noinline __u64 logged_arrival(const volatile struct arrival_log *log, __u32 first, __u32 end)
{
	__u32 nearest = end - first;
	__u64 time = 0;

	for (int i = 0; log && i < MARKS; i++) {
		__u32 distance = log->ends[i] - 1 - first;

		if (distance < nearest && log->times[i]) {
			nearest = distance;
			time = log->times[i];
		}
	}
	return time;
}

/* The oldest unread bytes matter most, so in a full log the newest mark moves on. */
static __always_inline void add_mark(volatile struct arrival_log *log, struct positions unread,
				     __u64 time)
{
	__u32 n = log->n_marks;

	if (log->times[n % MARKS] &&
	    log->ends[n % MARKS] - 1 - unread.first < unread.end - unread.first)
		n--;
	log->times[n % MARKS] = time;
	log->ends[n % MARKS] = unread.end;
	log->n_marks = n + 1;
}

/* For TCP with no mark: by when its latest bytes had come. 0 if the tick is too coarse to say. */
static __always_inline __u64 latest_arrival(struct sock *socket, __u64 now)
{
	__u32 then = PEEK((struct inet_connection_sock *)socket, icsk_ack.lrcvtime);
	__s32 ticks = (__u32)bpf_jiffies64() - then - 2;

	return ticks > 0 && ticks * jiffy_ns < now ? now - ticks * jiffy_ns : 0;
}

/* For a receive of `length` bytes that has just been made: when the first of them came; or 0. */
static __always_inline __u64 take_arrival(struct sock *socket, enum stream_kind kind, __u32 length,
					  bool is_server, __u64 now)
{
	struct arrival_log *log = find_log(socket);

	if (!log) {
		if (is_server)
			note_listener(socket, kind, LISTENER_OF_TARGET);
		log = start_log(socket);
		if (!log)
			return 0;
	}

	struct positions unread = unread_in(socket, kind, log);

	log->has_seen_receive = 1;
	if (kind == STREAM_TCP)
		return logged_arrival(log, unread.first - length, unread.end)
			       ?: latest_arrival(socket, now);

	__u32 first = log->next_buffer;

	log->next_buffer = unread.first;
	return (__s32)(unread.end - first) > 0 ? logged_arrival(log, first, unread.end) : 0;
}

/*
 * splice() takes bytes from a socket with no tracepoint. For one that is read in no other way: how
 * far it has been read since the last call, and when the first of that came.
 */
static __always_inline __u32 take_unseen_receive(struct sock *socket, enum stream_kind kind,
						 __u64 *arrived)
{
	struct arrival_log *log = find_log(socket);

	if (!log || log->has_seen_receive)
		return 0;

	struct positions unread = unread_in(socket, kind, log);
	__u32 first = log->deduced_to;

	if ((__s32)(unread.first - first) <= 0)
		return 0;
	log->deduced_to = unread.first;
	*arrived = logged_arrival(log, first, unread.end);
	return *arrived ? unread.first - first : 0;
}

/* This runs for every socket on the host, and all but the targets' leave after two look-ups. */
SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_data_ready, struct sock *ready)
{
	struct sock *socket = (void *)address_of(ready);
	enum stream_kind kind = stream_kind_of(socket);

	if (kind == NOT_A_STREAM)
		return 0;

	struct cpu_state *cpu = this_cpu();

	if (cpu)
		cpu->ready_ports = kind == STREAM_TCP ? PEEK(socket, __sk_common.skc_portpair) : 0;
	if (is_listening(socket)) {
		/* Any other backlog marks the accepted socket by itself. */
		if (kind == STREAM_TCP && !PEEK(socket, sk_max_ack_backlog))
			note_listener(socket, kind, LISTENER_OF_ANYONE);
		return 0;
	}

	struct arrival_log *log = find_log(socket);

	if (!log && listener_of(socket, kind) == LISTENER_OF_TARGET)
		log = start_log(socket);
	if (!log)
		return 0;
	if (kind == STREAM_UNIX)
		__sync_fetch_and_add(&log->n_buffers, 1);

	struct positions unread = unread_in(socket, kind, log);

	/* All earlier buffers are gone, even if something that we don't see has read them. */
	if (kind == STREAM_UNIX && unread.end - unread.first <= 1)
		log->next_buffer = unread.first;
	if (unread.end != unread.first)
		add_mark(log, unread, bpf_ktime_get_ns());
	return 0;
}
