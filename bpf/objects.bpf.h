/*
 * What a thread waits on: files, sockets and disks. Each is described once, and then goes by an id.
 * The global functions take addresses as numbers, so that the verifier walks each only once.
 */
#pragma once

#include "bpf/cache.bpf.h"
#include "bpf/ring.bpf.h"

#define MAX_PATH_STEPS 64

__u64 n_objects;

static __always_inline __u32 id_from_serial(__u32 serial)
{
	return serial % K_OBJECT_IDS + 1;
}

/* Ids go round. An object is described anew long before its own id is given to another. */
static __always_inline __u32 known_object(__u64 identity)
{
	__u32 serial;

	return cache_get(identity, &serial) && (__u32)n_objects - serial < K_OBJECT_IDS / 2
		       ? id_from_serial(serial)
		       : 0;
}

static __always_inline struct object_record *begin_object(void)
{
	struct object_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (record) {
		__builtin_memset(record, 0, __builtin_offsetof(struct object_record, path));
		record->head.type = RECORD_OBJECT;
	}
	return record;
}

static __always_inline __u32 finish_object(struct object_record *record, __u64 identity)
{
	__u32 serial = __sync_fetch_and_add(&n_objects, 1);

	record->id = id_from_serial(serial);
	submit(record);
	cache_put(identity, serial);
	return id_from_serial(serial);
}

struct path_walk {
	struct object_record *record;
	struct dentry *dentry;
	struct mount *mount;
};

static long step_towards_root(__u32 step __attribute__((unused)), struct path_walk *walk)
{
	struct object_record *record = walk->record;
	struct dentry *dentry = walk->dentry;
	struct mount *mount = walk->mount;

	if (!mount && dentry == BPF_CORE_READ(dentry, d_parent))
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		if (walk->mount != mount)
			return 0;
		record->is_whole = 1;
		return 1;
	}

	__u64 used = record->path_size;

	if (used >= K_PATH_SIZE)
		return 1;

	long size = bpf_probe_read_kernel_str(record->path + used, 256,
					      BPF_CORE_READ(dentry, d_name.name));

	if (size <= 0)
		return 1;
	record->path_size = used + size;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	return walk->dentry == dentry;
}

static __always_inline void describe_volume(struct object_record *record,
					    struct super_block *volume)
{
	if (!(BPF_CORE_READ(volume, s_type, fs_flags) & FS_REQUIRES_DEV))
		return;
	BPF_CORE_READ_STR_INTO(&record->device, volume, s_id);
	record->device_number = BPF_CORE_READ(volume, s_dev);
}

static __always_inline void describe_file(struct object_record *record, struct file *file)
{
	struct super_block *volume = BPF_CORE_READ(file, f_inode, i_sb);
	struct path_walk walk = {
		.record = record,
		.dentry = BPF_CORE_READ(file, f_path.dentry),
		.mount = (void *)BPF_CORE_READ(file, f_path.mnt) -
			 bpf_core_field_offset(struct mount, mnt),
	};

	describe_volume(record, volume);
	if (BPF_CORE_READ(file, f_inode, i_rdev))
		record->device_number = BPF_CORE_READ(file, f_inode, i_rdev);
	bpf_loop(MAX_PATH_STEPS, step_towards_root, &walk, 0);
}

/* A client's end has no name, so it goes by the server's. */
static __always_inline void describe_unix(struct object_record *record, struct unix_sock *socket)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
	struct unix_address *address = BPF_CORE_READ(socket, addr);

	if (!address)
		address = BPF_CORE_READ(peer, addr);
	if (!address)
		return;
	bpf_core_read(record->path, sizeof(address->name[0].sun_path),
		      (void *)address + bpf_core_field_offset(address->name) + sizeof(short));
	record->path_size = BPF_CORE_READ(address, len) - sizeof(short);
}

static __always_inline void describe_socket(struct object_record *record, struct sock *socket)
{
	struct sock_common *common = (void *)socket;
	__u16 port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));

	record->family = BPF_CORE_READ(common, skc_family);
	record->protocol = BPF_CORE_READ(socket, sk_protocol);
	record->port = port;
	if (record->family == AF_UNIX)
		describe_unix(record, (void *)socket);
	else if (record->family == AF_INET && port)
		bpf_core_read(record->address, 4, &common->skc_daddr);
	else if (record->family == AF_INET)
		bpf_core_read(record->address, 4, &common->skc_rcv_saddr);
	else if (!bpf_core_field_exists(common->skc_v6_daddr))
		return;
	else if (port)
		bpf_core_read(record->address, 16, &common->skc_v6_daddr);
	else
		bpf_core_read(record->address, 16, &common->skc_v6_rcv_saddr);
}

static __always_inline struct sock *socket_of(struct file *file)
{
	struct socket *socket = PEEK(file, private_data);

	return PEEK(socket, sk);
}

static __always_inline bool is_socket(__u16 mode)
{
	return (mode & S_IFMT) == S_IFSOCK;
}

/* The id of a struct file, or 0. */
__noinline __u32 file_object(__u64 address)
{
	struct file *file = (void *)address;
	struct inode *inode = PEEK(file, f_inode);

	if (!inode)
		return 0;

	__u16 mode = PEEK(inode, i_mode);
	__u64 number = PEEK(inode, i_ino);
	/* A rename or a connect makes it another object. */
	__u64 name = is_socket(mode) ? PEEK(socket_of(file), __sk_common.skc_portpair)
				     : PEEK(PEEK(file, f_path.dentry), d_name.hash_len);
	__u64 identity = hash_mix(hash_mix((__u64)inode, name), number);
	__u32 id = known_object(identity);

	if (id)
		return id;

	struct object_record *record = begin_object();

	if (!record)
		return 0;
	record->mode = mode;
	record->inode = number;
	if (is_socket(mode))
		describe_socket(record, socket_of(file));
	else
		describe_file(record, file);
	return finish_object(record, identity);
}

/* The id of a struct gendisk, or 0. */
__noinline __u32 disk_object(__u64 address)
{
	struct gendisk *disk = (void *)address;

	if (!disk)
		return 0;

	__u64 identity = hash_mix(address, PEEK(disk, diskseq));
	__u32 id = known_object(identity);

	if (id)
		return id;

	struct object_record *record = begin_object();

	if (!record)
		return 0;
	BPF_CORE_READ_STR_INTO(&record->device, disk, disk_name);
	record->device_number = PEEK(disk, major) << MINOR_BITS | PEEK(disk, first_minor);
	return finish_object(record, identity);
}

/* The id of a struct inode, or 0. No mount is known, so its path is that within its file system. */
__noinline __u32 inode_object(__u64 address)
{
	struct inode *inode = (void *)address;
	struct path_walk walk = { .dentry = first_alias(inode) };
	__u64 identity = hash_mix(address, PEEK(inode, i_ino));
	__u32 id = known_object(identity);

	if (id || !walk.dentry)
		return id;

	struct object_record *record = walk.record = begin_object();

	if (!record)
		return 0;
	record->mode = PEEK(inode, i_mode);
	record->inode = PEEK(inode, i_ino);
	describe_volume(record, PEEK(inode, i_sb));
	bpf_loop(MAX_PATH_STEPS, step_towards_root, &walk, 0);
	return finish_object(record, identity);
}

struct cgroup_walk {
	struct object_record *record;
	struct kernfs_node *node;
};

static long step_towards_top(__u32 step __attribute__((unused)), struct cgroup_walk *walk)
{
	struct object_record *record = walk->record;
	struct kernfs_node *node = walk->node;
	__u64 used = record->path_size;

	walk->node = parent_node(node);
	record->is_whole = !walk->node;
	if (record->is_whole || used >= K_PATH_SIZE)
		return 1;

	long size = bpf_probe_read_kernel_str(record->path + used, 256, PEEK(node, name));

	if (size > 0)
		record->path_size = used + size;
	return size <= 0;
}

/* The id of the cgroup of a struct cgroup_subsys_state, or 0. */
__noinline __u32 cgroup_object(__u64 address)
{
	struct cgroup_walk walk = {
		.node = PEEK(PEEK((struct cgroup_subsys_state *)address, cgroup), kn),
	};
	__u64 identity = hash_mix(address, PEEK(walk.node, id));
	__u32 id = known_object(identity);

	if (id || !walk.node)
		return id;

	struct object_record *record = walk.record = begin_object();

	if (!record)
		return 0;
	bpf_loop(MAX_PATH_STEPS, step_towards_top, &walk, 0);
	return finish_object(record, identity);
}

/* The address of the struct file behind a descriptor, or 0. */
static __always_inline __u64 file_at(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;

	return fd < table->max_fds ? peek(PEEK(table, fd) + fd, sizeof(struct file *)) : 0;
}
