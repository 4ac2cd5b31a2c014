# Ceph client (librados): each op sent to an OSD, until its reply
#
# The probes are in the messenger. libceph-common also exports Objecter, but librados and librbd
# call hidden copies of their own, so probes there would never fire.

version 1
match librados.so* !librbd.so* !ceph-osd

# Left of "or" are the offsets of this libceph-common: Debian 12, 16.2.15+ds-0+deb12u2, amd64.
# Any other build needs its debug symbols (librados2-dbg), for the names on the right.
build-id 6d9e85cfdbbe7ffde9110924123f9a3b2af5425c

let held(ref)      = u64(ref)           or ref->px
let type(m)        = u16(m+0x28)        or u16(m->header.type)
let tid(m)         = u64(m+0x20)        or u64(m->header.tid)
let sender(m)      = u64(m+0x3d)        or u64(m->header.src.num)
let peer(protocol) = u64(protocol+0x50) or protocol->peer_name._num
let self(queue)    = u64(u64(queue+8)+0xb8) or queue->msgr->my_name._num

# Members of MOSDOp, which the probed functions know only as a Message.
let flags(m)  = u8(m+0x140)
let object(m) = str(u64(m+0x150))
let pool(m)   = u64(m+0x1d0)

enum access 0x10=read 0x11=read 0x14=read 0x15=read 0x18=read 0x1c=read \
	0x20=write 0x21=write 0x24=write 0x25=write 0x28=write 0x2c=write \
	0x30=read-write 0x31=read-write 0x34=read-write 0x35=read-write 0x38=read-write 0x3c=read-write

let OSD_OP       = 42
let OSD_OP_REPLY = 43

let reqid = sender(arg1), tid(arg1)
let answered = self(arg0), tid(held(arg1))

root libceph-common.so.2:ProtocolV2::send_message if=type(arg1)==OSD_OP name=rados_op \
	to.reqid=reqid trace=reqid id=1 peer.osd=peer(arg0) \
	attr.ceph.reqid.client=sender(arg1) attr.ceph.reqid.tid=tid(arg1) \
	attr.ceph.access=access(flags(arg1)) attr.ceph.pool=pool(arg1) attr.ceph.object=object(arg1)
mark libceph-common.so.2:ProtocolV2::write_message if=type(arg1)==OSD_OP name=op_sent \
	from.reqid=reqid send.osd_op=reqid peer.osd=peer(arg0) attr.ceph.to_osd=peer(arg0)
end libceph-common.so.2:DispatchQueue::fast_dispatch if=type(held(arg1))==OSD_OP_REPLY \
	name=reply_received from.reqid=answered recv.osd_op_reply=answered

# With neither offsets nor names, only the blocking calls can be timed.
fallback optional root librados.so.2:IoCtx::operate
fallback optional root librados.so.2:rados_read
fallback optional root librados.so.2:rados_write
fallback optional root librados.so.2:rados_write_full
fallback optional root librados.so.2:rados_read_op_operate
fallback optional root librados.so.2:rados_write_op_operate
