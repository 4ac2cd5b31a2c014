/*
 * The kernel's types, cut down to the members that we read. libbpf finds each member's real offset
 * in the running kernel's BTF, so neither order nor completeness matters, except in pt_regs.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* x86-64's layout, which is part of the user-space interface and needs no relocation. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* The verifier's own list, which says whether it knows the function. */
enum special_kfunc_type {
	KF_bpf_rdonly_cast,
};

struct __kernel_timespec {
	long long tv_sec;
};

struct net;
struct page;
struct blkcg;
struct task_group;
struct inet_bind_bucket {
	signed char fastreuse;
};

struct rq {
	__u64 clock;
};

struct list_head {
	struct list_head *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next;
};

struct xa_node {
	unsigned char shift;
	void *slots[64];
};

struct xarray {
	void *xa_head;
};

struct idr {
	struct xarray idr_rt;
};

struct pid_namespace {
	struct idr idr;
	unsigned int level;
};

struct thread_info {
	unsigned long flags;
};

struct sched_info {
	unsigned long long run_delay, last_queued;
	unsigned long long last_arrival;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	struct sigpending shared_pending;
	int nr_threads;
};

enum cgroup_subsys_id {
	io_cgrp_id,
	memory_cgrp_id,
};

struct kernfs_node {
	struct kernfs_node *__parent;
	struct kernfs_node *parent; /* before Linux 6.15 */
	const char *name;
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct workqueue_struct {
	char name[24];
};

struct pool_workqueue {
	struct workqueue_struct *wq;
};

struct worker {
	struct pool_workqueue *current_pwq;
};

struct kthread {
	void *data;
};

struct task_io_accounting {
	__u64 syscr, syscw;
	__u64 read_bytes, write_bytes;
};

struct cfs_rq {
	struct task_group *tg;
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[4];
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic_long_t;

struct rwbase_rt {
	atomic_t readers;
};

struct rw_semaphore {
	atomic_long_t count;
	struct rwbase_rt rwbase; /* on PREEMPT_RT, in its place */
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	unsigned long exec_vm;
	unsigned long start_code, end_code, start_stack;
	struct file *exe_file;
};

struct uprobe_task {
	struct uprobe *active_uprobe;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	struct thread_info thread_info;
	int on_cpu;
	int prio;
	struct sched_info sched_info;
	int softirq_disable_cnt;
	struct sched_entity se;
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct hlist_node pid_links[4];
	int *clear_child_tid;
	struct signal_struct *signal;
	struct sigpending pending;
	sigset_t blocked;
	unsigned long jobctl;
	char comm[16];
	struct files_struct *files;
	struct bio_list *bio_list;
	struct thread_struct thread;
	unsigned int ptrace;
	unsigned long nvcsw;
	struct css_set *cgroups;
	struct task_io_accounting ioac;
	void *worker_private;
	struct uprobe_task *utask;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct hlist_node d_alias;
	union {
		struct hlist_node d_alias;
	} d_u; /* in older kernels */
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file_system_type {
	int fs_flags;
};

struct super_block {
	struct file_system_type *s_type;
	char s_id[32];
	__u32 s_dev;
};

struct wait_queue_head {
	struct list_head head;
};

struct wait_queue_entry {
	void *private;
	struct list_head entry;
};

struct file_lock_core {
	struct file_lock_core *flc_blocker;
	struct list_head flc_list, flc_blocked_requests, flc_blocked_member;
	void *flc_owner;
	int flc_pid;
	struct wait_queue_head flc_wait;
	struct file *flc_file;
};

/* Before Linux 6.9. */
struct file_lock {
	struct file_lock *fl_blocker;
	struct list_head fl_list, fl_blocked_requests, fl_blocked_member;
	void *fl_owner;
	int fl_pid;
	struct wait_queue_head fl_wait;
	struct file *fl_file;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};

struct inode {
	struct file_lock_context *i_flctx;
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_rdev;
	struct hlist_head i_dentry;
};

struct address_space {
	struct inode *host;
};

struct folio {
	struct address_space *mapping;
	unsigned long index;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct gendisk {
	char disk_name[32];
	__u64 diskseq;
	int major, first_minor;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct blkcg_gq {
	struct blkcg *blkcg;
};

struct bio_vec {
	struct page *bv_page;
};

struct bio {
	struct blkcg_gq *bi_blkg;
	struct bio_vec *bi_io_vec;
	struct block_device *bi_bdev;
};

struct request_queue {
	struct gendisk *disk;
};

struct request {
	struct bio *bio;
	__u64 start_time_ns;
	struct request_queue *q;
};

struct in6_addr {
	__u8 bytes[16];
};

typedef struct {
	struct net *net;
} possible_net_t;

struct sock_common {
	__u32 skc_daddr;
	__u32 skc_rcv_saddr;
	__u32 skc_portpair;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	unsigned long skc_flags;
	possible_net_t skc_net;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
};

struct sk_buff {
	struct sk_buff *next;
	char cb[48];
	unsigned int len;
};

struct unix_skb_parms {
	__u32 consumed;
};

typedef struct {
	int owned;
} socket_lock_t;

struct sk_buff_head {
	struct sk_buff *next;
	__u32 qlen;
};

typedef struct refcount_struct {
	int unused;
} refcount_t;

struct sock {
	struct sock_common __sk_common;
	int sk_sndbuf, sk_wmem_queued;
	refcount_t sk_wmem_alloc;
	struct sk_buff_head sk_receive_queue;
	socket_lock_t sk_lock;
	__u16 sk_type;
	__u16 sk_protocol;
	__u32 sk_max_ack_backlog;
	struct socket *sk_socket;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct request_sock {
	struct request_sock *dl_next;
	struct sock *sk;
};

struct request_sock_queue {
	struct request_sock *rskq_accept_head;
};

struct inet_connection_sock {
	struct request_sock_queue icsk_accept_queue;
	struct inet_bind_bucket *icsk_bind_hash;
	__u8 icsk_retransmits;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	__u32 rcv_nxt;
	__u32 copied_seq;
	__u64 bytes_sent, bytes_retrans, bytes_acked;
	__u32 write_seq, snd_nxt, snd_una, mss_cache, lsndtime;
	__u32 packets_out, retrans_out, total_retrans, dsack_dups, data_segs_in;
	__u32 chrono_start, chrono_stat[3];
	__u8 chrono_type : 2;
	__u8 nonagle : 4;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop
