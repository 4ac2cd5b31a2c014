# Ceph client (librados): each op sent to an OSD, until its reply
#
# The probes are in the messenger. libceph-common also exports Objecter, but librados and librbd
# call hidden copies of their own, so probes there would never fire. Nothing here is tied to a
# build: see ceph-osd.

version 1
match librados.so* !librbd.so* !ceph-osd

let tid(m)           = u64(m+0x20)
let type(m)          = u16(m+0x28)
let version(m)       = u16(m+0x2c)
let sender(m)        = u64(m+0x3d)
let front(m)         = u64(u64(u64(m+0x68)+8)+32)

let OSD      = 4
let OP       = 42
let OP_REPLY = 43
let BACKOFF  = 61

learn connection_at from 0xc0 to 0x140 if=u64(u64(it))==&_ZTV15AsyncConnection+16
learn peer_at from 0x40 to 0x70 if=u8(it)==OSD if=u64(it+8)<0x100000
let connection(m) = u64(m+connection_at)
let peer          = u64(arg0+peer_at+8)

let pg(m)        = u64(front(m)+7), u32(front(m)+15)
let tail_8(m)    = front(m)+87
let tail_9(m)    = past(front(m)+89)
let object(tail) = counted_str(past(tail+14))
# radosgw names the objects in its namespace "users.keys" for their access keys.
let namespace(tail) = u64(past(tail+30)+4)
let USERS_KEYS      = 0x656b2e7372657375

enum access 0x10=read 0x11=read 0x14=read 0x15=read 0x18=read 0x1c=read \
	0x20=write 0x21=write 0x24=write 0x25=write 0x28=write 0x2c=write \
	0xa0=write 0xa1=write 0xa4=write 0xa5=write \
	0x30=read-write 0x31=read-write 0x34=read-write 0x35=read-write 0x38=read-write 0x3c=read-write

let m = unwrap(arg1, "*intrusive_ptr<Message>*")
let reqid = sender(m), tid(m)

root libceph-common.so.2:ProtocolV2::send_message|ProtocolV1::send_message timed=no if=type(m)==OP \
	name=rados_op to.reqid=reqid to.answer=connection(m),tid(m) trace=reqid id=1 \
	attr.ceph.reqid.client=sender(m) attr.ceph.reqid.tid=tid(m) \
	text.ceph.reqid="client.{ceph.reqid.client}.0:{ceph.reqid.tid}" \
	text.ceph.pg="{ceph.pool}.{ceph.pg.seed:x}" \
	title="{ceph.access} {ceph.reqid}, pg {ceph.pg}, {ceph.object}"
mark libceph-common.so.2:ProtocolV2::send_message if=type(m)==OP peer.osd=peer

# An op is encoded only as it is written.
mark libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP \
	name=op_sent from.reqid=reqid to.pg=pg(m) send.osd_op=reqid
mark libceph-common.so.2:ProtocolV2::write_message if=type(m)==OP peer.osd=peer attr.ceph.to_osd=peer
mark libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP \
	if=version(m)>7 assume=u8(front(m)+6)==1 \
	root.ceph.access=access(u8(front(m)+32)) root.ceph.pool=u64(front(m)+7) root.ceph.pg.seed=u32(front(m)+15)
mark libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP \
	if=version(m)==8 if=namespace(tail_8(m))!=USERS_KEYS root.ceph.object=object(tail_8(m))
mark libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP \
	if=version(m)>8 assume=version(m)==9 if=namespace(tail_9(m))!=USERS_KEYS root.ceph.object=object(tail_9(m))

end libceph-common.so.2:DispatchQueue::fast_dispatch if=type(m)==OP_REPLY \
	name=reply_received from.answer=connection(m),tid(m) recv.osd_op_reply=reqid

# The op that drew a backoff stands for all that the client then holds for its placement group.
let BLOCK = 1

optional mark libceph-common.so.2:DispatchQueue::enqueue if=type(m)==BACKOFF if=u8(front(m)+28)==BLOCK \
	name=backoff from.pg=pg(m) state="told to back off, with all later ops for its PG: PG not active, or object unfound"
