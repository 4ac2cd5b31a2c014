/*
 * Bytes that lie unread in the targets' sockets. A server that is stuck makes no event for the
 * requests that pile up, so each scan of the tasks also looks through their descriptors.
 */
#pragma once

#include "bpf/sockets.bpf.h"

/* The processes share K_FDS_PER_SCAN. One with more than its share has them looked at in turns. */
#define MIN_FDS_PER_PROCESS 64
#define MAX_UNIX_BUFFERS 512
#define MAX_UNACCEPTED 16 /* of a listener: the oldest */

/* Without it, nothing tells how long a Unix socket's bytes have lain. */
const volatile bool has_data_ready;

struct {
	__u32 processes, earlier_processes; /* in this scan so far, and in the one before */
	__u32 sockets, reports, checks;
} socket_scan;

struct buffer_walk {
	struct sk_buff *buffer;
	__u32 bytes;
};

static long add_buffer(__u32 index __attribute__((unused)), struct buffer_walk *walk)
{
	struct sk_buff *buffer = walk->buffer;
	struct unix_skb_parms *progress = (void *)buffer + bpf_core_field_offset(buffer->cb);

	walk->bytes += PEEK(buffer, len) - PEEK(progress, consumed);
	walk->buffer = PEEK(buffer, next);
	return !walk->buffer;
}

/* It takes no lock, so 0 if the queue changed meanwhile. */
static __always_inline __u32 unix_unread_bytes(struct sock *socket)
{
	struct sk_buff *first = PEEK(socket, sk_receive_queue.next);
	struct buffer_walk walk = { .buffer = first };
	__u32 n = PEEK(socket, sk_receive_queue.qlen);

	bpf_loop(n < MAX_UNIX_BUFFERS ? n : MAX_UNIX_BUFFERS, add_buffer, &walk, 0);
	return PEEK(socket, sk_receive_queue.next) == first ? walk.bytes : 0;
}

/* A packet is queued before its time is noted, and both under this lock. */
static __always_inline bool is_socket_locked(struct sock *socket)
{
	return peek(&socket->sk_lock, 1) || PEEK(socket, sk_lock.owned);
}

/* `file` is 0 for a connection that is yet to be accepted. */
__noinline int report_unread(__u32 slot, __u64 address, __u64 file)
{
	struct thread_state *thread = state_in(slot);
	struct sock *socket = (void *)address;
	enum stream_kind kind = stream_kind_of(socket);

	if (!thread || (kind == STREAM_UNIX && !has_data_ready))
		return 0;

	struct arrival_log *log = find_log(socket);

	if (socket_scan.sockets++ == K_MAX_SOCKETS)
		counters.sockets_over_limit++;
	if (!log)
		log = start_log(socket);
	if (!log)
		return 0;

	struct positions unread = unread_in(socket, kind, log);
	struct message_record record = {};
	__u64 now = bpf_ktime_get_ns();

	if ((__s32)(unread.end - unread.first) <= 0)
		return 0;
	record.arrived = logged_arrival(log, unread.first, unread.end);
	if (!record.arrived) {
		if (kind == STREAM_TCP && !is_socket_locked(socket))
			record.arrived = latest_arrival(socket, now);
		record.arrived = record.arrived ?: now;
		add_mark(log, unread, record.arrived);
	}
	if (record.arrived + K_UNREAD_AFTER > now)
		return 0;
	/* The end of a TCP stream has a sequence number too. */
	record.length = kind == STREAM_UNIX
				? unix_unread_bytes(socket)
				: unread.end - unread.first -
					  (PEEK(socket, __sk_common.skc_flags) >> SOCK_DONE & 1);
	if (!record.length)
		return 0;
	if (socket_scan.reports++ >= K_MAX_UNREAD_REPORTS) {
		counters.unread_unreported++;
		return 0;
	}
	fill_head(&record.head, thread, RECORD_UNREAD, now);
	describe_stream(&record, socket, kind);
	if (kind == STREAM_TCP)
		record.position = unread.first + record.length;
	if (!file)
		record.flags |= K_UNACCEPTED;
	record.object = file_object(file);
	emit_message(thread, &record);
	return 0;
}

/* By the kernel's own measures of whether a socket may be written to. */
static __always_inline bool is_full(struct sock *socket, enum stream_kind kind)
{
	__s64 room = PEEK(socket, sk_sndbuf);

	if (kind == STREAM_UNIX)
		return (__s64)peek(&socket->sk_wmem_alloc, 4) * 4 > room;
	return (__s64)PEEK(socket, sk_wmem_queued) * 3 > room * 2;
}

__noinline int report_if_full(__u32 slot, __u64 address, __u64 file)
{
	struct thread_state *thread = state_in(slot);
	struct sock *socket = (void *)address;
	enum stream_kind kind = stream_kind_of(socket);
	struct message_record record = {};

	if (!thread || !is_full(socket, kind) || socket_scan.reports++ >= K_MAX_UNREAD_REPORTS)
		return 0;
	fill_head(&record.head, thread, RECORD_UNREAD, bpf_ktime_get_ns());
	describe_stream(&record, socket, kind);
	record.flags |= K_FULL;
	record.object = file_object(file);
	emit_message(thread, &record);
	return 0;
}

/* Only a connection with bytes on their way can be holding any up. */
__noinline int check_if_sending(__u32 slot, __u64 address, __u64 file)
{
	struct thread_state *thread = state_in(slot);
	struct sock *socket = (void *)address;
	struct message_record record = {};

	if (!thread || !PEEK(socket, sk_wmem_queued) ||
	    socket_scan.checks++ >= K_MAX_UNREAD_REPORTS)
		return 0;
	fill_head(&record.head, thread, RECORD_UNREAD, bpf_ktime_get_ns());
	describe_stream(&record, socket, STREAM_TCP);
	record.object = file_object(file);
	return check_connection(&record, address);
}

struct socket_walk {
	struct file **files;
	struct request_sock *request;
	__u32 slot, first_fd, n_fds;
};

static long visit_unaccepted(__u32 index __attribute__((unused)), struct socket_walk *walk)
{
	struct sock *socket = PEEK(walk->request, sk);

	if (stream_kind_of(socket) != STREAM_TCP)
		return 1;
	report_unread(walk->slot, (__u64)socket, 0);
	walk->request = PEEK(walk->request, dl_next);
	return 0;
}

__noinline int visit_file(__u32 slot, __u64 address)
{
	struct file *file = (void *)address;

	if (!is_socket(PEEK(PEEK(file, f_inode), i_mode)))
		return 0;

	struct sock *socket = socket_of(file);
	enum stream_kind kind = stream_kind_of(socket);

	if (kind == NOT_A_STREAM)
		return 0;
	if (!is_listening(socket)) {
		if (kind == STREAM_TCP)
			check_if_sending(slot, (__u64)socket, address);
		report_if_full(slot, (__u64)socket, address);
		return report_unread(slot, (__u64)socket, address);
	}
	note_listener(socket, kind, LISTENER_OF_TARGET);
	if (kind != STREAM_TCP)
		return 0;

	struct socket_walk walk = { .slot = slot };

	walk.request =
		PEEK((struct inet_connection_sock *)socket, icsk_accept_queue.rskq_accept_head);
	bpf_loop(MAX_UNACCEPTED, visit_unaccepted, &walk, 0);
	return 0;
}

static long visit_fd(__u32 index, struct socket_walk *walk)
{
	__u64 file = peek(walk->files + (walk->first_fd + index) % walk->n_fds, sizeof(file));

	if (file)
		visit_file(walk->slot, file);
	return 0;
}

/* Once a scan for each traced process, through one of its threads. */
static __always_inline void scan_sockets(struct thread_state *thread, struct task_struct *task)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct socket_walk walk = { .slot = thread->slot, .first_fd = thread->next_fd };
	__u32 share = K_FDS_PER_SCAN / (socket_scan.earlier_processes ?: MIN_FDS_PER_PROCESS);

	walk.n_fds = PEEK(table, max_fds);
	walk.files = PEEK(table, fd);
	socket_scan.processes++;
	if (share < MIN_FDS_PER_PROCESS)
		share = MIN_FDS_PER_PROCESS;
	if (share >= walk.n_fds)
		share = walk.n_fds;
	else if (socket_scan.earlier_processes)
		counters.fds_put_off += walk.n_fds - share;
	thread->next_fd += share;
	bpf_loop(share, visit_fd, &walk, 0);
}

static __always_inline void finish_socket_scan(void)
{
	socket_scan.earlier_processes = socket_scan.processes;
	socket_scan.processes = socket_scan.sockets = socket_scan.reports = socket_scan.checks = 0;
}
