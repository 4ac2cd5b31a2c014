/* Bytes sent and received on TCP and Unix stream sockets. */
#pragma once

#include "bpf/connections.bpf.h"
#include "bpf/objects.bpf.h"
#include "bpf/stacks.bpf.h"
#include "bpf/threads.bpf.h"

#define EAGAIN 11

#define SIGN_INTERVAL MILLISECOND
#define MOST_SIGNS_AT_ONCE 1000

const volatile bool trace_sockets;
/* No target has its requests read from its sockets. */
bool has_only_roots;
/* Keeps kernel addresses out of recordings. */
const volatile __u64 address_salt;

static __always_inline __u64 disguise(const void *address)
{
	return hash_mix(address_salt, (__u64)address) ^ address_salt;
}

/* An IPv4 address hashes the same whether or not it is mapped into IPv6. */
static __always_inline __u64 fold_ipv6(const void *address, __u32 ipv4)
{
	__u64 halves[2] = { peek(address, 8), peek(address + 8, 8) };

	return !halves[0] && (__u32)halves[1] == 0xffff0000 ? ipv4 : hash_mix(halves[0], halves[1]);
}

/* Both ends name a direction alike, even on different hosts, unless NAT stands between them. */
static __always_inline void describe_tcp(struct message_record *record, struct sock *socket)
{
	struct sock_common *common = (void *)socket;
	struct tcp_sock *tcp = (void *)socket;
	__u64 local = PEEK(common, skc_rcv_saddr);
	__u64 remote = PEEK(common, skc_daddr);
	__u32 ports = PEEK(common, skc_portpair);
	__u64 scope = 0;

	if (bpf_core_field_exists(common->skc_v6_daddr) && PEEK(common, skc_family) == AF_INET6) {
		local = fold_ipv6(&common->skc_v6_rcv_saddr, local);
		remote = fold_ipv6(&common->skc_v6_daddr, remote);
	}
	/* Every network namespace has a loopback of its own. */
	if (local == remote && bpf_core_field_exists(common->skc_net.net))
		scope = disguise(PEEK(common, skc_net.net));
	local = hash_mix(hash_mix(scope, local), ports >> 16);
	remote = hash_mix(hash_mix(scope, remote), __builtin_bswap16(ports));
	record->outgoing = hash_mix(hash_mix(0, local), remote);
	record->incoming = hash_mix(hash_mix(0, remote), local);

	record->flags |= K_POSITIONED;
	/* An accepted socket is a copy of its listener, backlog and all. But that may be 0. */
	if (PEEK(socket, sk_max_ack_backlog) || listener_of(socket, STREAM_TCP) ||
	    (record->head.type == RECORD_RECEIVE && seems_accepted(socket)))
		record->flags |= K_SERVER;
	if (record->head.type == RECORD_SEND) {
		record->position = PEEK(tcp, write_seq);
		return;
	}
	record->position = PEEK(tcp, copied_seq);
	if (record->position == PEEK(tcp, rcv_nxt))
		record->flags |= K_DRAINED;
}

static __always_inline void describe_unix_stream(struct message_record *record, struct sock *socket)
{
	struct unix_sock *local = (void *)socket;
	struct unix_sock *remote = (void *)PEEK(local, peer);

	record->outgoing = hash_mix(hash_mix(0, disguise(local)), disguise(remote));
	record->incoming = hash_mix(hash_mix(0, disguise(remote)), disguise(local));
	if (PEEK(local, addr) && !PEEK(remote, addr))
		record->flags |= K_SERVER;
	if (record->head.type == RECORD_RECEIVE && !PEEK(socket, sk_receive_queue.qlen))
		record->flags |= K_DRAINED;
}

/* `record` comes with its head. */
static __noinline void describe_stream(struct message_record *record, struct sock *socket,
				       enum stream_kind kind)
{
	if (kind == STREAM_UNIX)
		describe_unix_stream(record, socket);
	else
		describe_tcp(record, socket);
}

static __always_inline void emit_message(struct thread_state *thread, struct message_record *record)
{
	if (bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		count_drop(thread);
}

/* Before a send to a client, which `sent` describes. */
static __noinline void report_unseen_receive(struct thread_state *thread,
					     const struct message_record *sent, struct sock *socket,
					     enum stream_kind kind)
{
	struct message_record record = { .head = sent->head, .object = sent->object };
	__u64 arrived = 0;

	record.length = take_unseen_receive(socket, kind, &arrived);
	if (!record.length)
		return;
	record.head.type = RECORD_RECEIVE;
	record.flags = K_DEDUCED;
	record.arrived = arrived;
	describe_stream(&record, socket, kind);
	emit_message(thread, &record);
}

/* A send or a receive. `record` comes with its head, length and flags. */
static __always_inline void report_message(struct thread_state *thread,
					   struct message_record *record, struct file *file,
					   bool is_receive)
{
	struct sock *socket = socket_of(file);
	enum stream_kind kind = stream_kind_of(socket);

	if (kind == NOT_A_STREAM)
		return;
	describe_stream(record, socket, kind);
	if (is_receive && record->length)
		record->arrived = take_arrival(socket, kind, record->length,
					       record->flags & K_SERVER, record->head.time);
	record->object = file_object((__u64)file);
	if (!is_receive && record->flags & K_SERVER)
		report_unseen_receive(thread, record, socket, kind);
	/* First, since it may tell of the end of a reply, which the next request closes. */
	if (kind == STREAM_TCP && !(record->flags & K_EARLY))
		check_connection(record, (__u64)socket);
	emit_message(thread, record);
}

/*
 * While the probes are out, a thread's bytes make no request and only show that it gets on. A
 * server with requests of microseconds would pay more for all of them than for its turns of probes.
 */
static __always_inline bool is_needless(struct thread_state *thread, __u64 now)
{
	return !probing && has_only_roots &&
	       !pay(&thread->signs_paid_until, SIGN_INTERVAL, MOST_SIGNS_AT_ONCE * SIGN_INTERVAL,
		    now);
}

/* A reader often preempts its sender, and has answered by the time that the send returns. */
static __always_inline void report_early_send(struct thread_state *sender,
					      struct task_struct *current, __u64 now)
{
	struct pt_regs *registers = user_registers(current);

	if (!trace_sockets || sender->tracking != K_TRACED || sender->sent_early ||
	    !(traits_of(registers->orig_ax) & SENDS) || is_needless(sender, now))
		return;

	struct file *file = (void *)file_at(current, registers->di);
	struct message_record record = {};

	if (!is_socket(PEEK(PEEK(file, f_inode), i_mode)))
		return;
	sender->sent_early = 1;
	fill_head(&record.head, sender, RECORD_SEND, now);
	record.flags = K_EARLY;
	report_message(sender, &record, file, false);
}

static __always_inline void report_bytes(struct thread_state *thread, enum record_type type,
					 struct sock *socket, int length)
{
	struct message_record record = {};
	__u64 now = bpf_ktime_get_ns();

	if (length && is_needless(thread, now))
		return;
	fill_head(&record.head, thread, type, now);
	record.length = length;
	/* The kernel's own sockets, such as those of NFS, have no file, and so come to nothing. */
	report_message(thread, &record, PEEK(socket->sk_socket, file), type == RECORD_RECEIVE);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *socket, int length)
{
	struct thread_state *thread = find_traced(bpf_get_current_task_btf());

	if (!thread)
		return 0;
	thread->sent_early = 0;
	/* A send that finds no room still shows which socket the thread's message was for. */
	if (length > 0 || length == -EAGAIN)
		report_bytes(thread, RECORD_SEND, socket, length > 0 ? length : 0);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *socket, int length, int flags)
{
	if (length < 0 || (flags & (MSG_PEEK | MSG_ERRQUEUE)))
		return 0;

	struct thread_state *thread = find_traced(bpf_get_current_task_btf());

	if (thread)
		report_bytes(thread, RECORD_RECEIVE, socket, length);
	return 0;
}
