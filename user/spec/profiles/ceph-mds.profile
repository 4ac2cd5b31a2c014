# Ceph MDS: each client request, from its arrival until its first reply is written
#
# An early reply lets the client go on, so the journal's write after it is not part of the request.
# Nothing here is tied to a build: see ceph-osd.

version 1
match ceph-mds
service ceph-mds
instance mds.{} -i --id -n --name

let tid(m)         = u64(m+0x20)
let type(m)        = u16(m+0x28)
let version(m)     = u16(m+0x2c)
let front_bytes(m) = u32(m+0x2e)
let sender(m)      = u64(m+0x3d)
let front(m)       = u64(u64(u64(m+0x68)+8)+32)

let REQUEST = 24
let FORWARD = 25
let REPLY   = 26
let CLIENT  = 8

learn connection_at from 0xc0 to 0x140 if=u64(u64(it))==&_ZTV15AsyncConnection+16
learn request_at from 0x100 to 0x400 if=u16(u64(it)+0x28)==REQUEST if=u8(u64(it)+0x3c)==CLIENT
let answer(m) = u64(m+connection_at), tid(m)
let op(m)     = u32(front(m)+22)

enum operation 0x100=lookup 0x101=getattr 0x103=lookupparent 0x104=lookupino 0x105=lookupname \
	0x106=getvxattr 0x110=getfilelock 0x302=open 0x305=readdir 0x400=lookupsnap 0x402=lssnap \
	0x1105=setxattr 0x1106=rmxattr 0x1107=setlayout 0x1108=setattr 0x1109=setfilelock \
	0x110a=setdirlayout 0x1201=mknod 0x1202=link 0x1203=unlink 0x1204=rename 0x1220=mkdir \
	0x1221=rmdir 0x1222=symlink 0x1301=create 0x1400=mksnap 0x1401=rmsnap 0x1403=renamesnap
let SETFILELOCK = 0x1109

let m = unwrap(arg1, "*intrusive_ptr<Message>*")

root libceph-common.so.2:DispatchQueue::enqueue timed=no if=type(m)==REQUEST if=u8(m+0x3c)==CLIENT \
	assume=front_bytes(m)==u32(m+0x80) name=mds_request since=arrival \
	to.answer=answer(m) attr.ceph.reqid.client=sender(m) attr.ceph.reqid.tid=tid(m) \
	text.ceph.reqid="client.{ceph.reqid.client}:{ceph.reqid.tid}" title="{ceph.mds.op}, {ceph.reqid}"
# Its address is no name for it: the next may have that before this one's reply is written.
mark libceph-common.so.2:DispatchQueue::enqueue if=type(m)==REQUEST if=u8(m+0x3c)==CLIENT to.dispatch=m
mark libceph-common.so.2:DispatchQueue::enqueue if=type(m)==REQUEST if=version(m)>3 \
	attr.ceph.mds.op=operation(op(m))
mark libceph-common.so.2:DispatchQueue::enqueue if=type(m)==REQUEST if=version(m)>3 \
	if=op(m)==SETFILELOCK kind=long_poll

span ceph-mds:Server::handle_client_request from.dispatch=u64(arg1)
# Again after each wait for a lock, a capability or a directory's contents.
span ceph-mds:Server::dispatch_client_request from.dispatch=u64(u64(arg1)+request_at)

mark libceph-common.so.2:ProtocolV2::send_message|ProtocolV1::send_message if=type(m)>REQUEST if=type(m)<27 \
	name=queued from.answer=answer(m) to.messenger=m
end libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)>REQUEST if=type(m)<27 \
	name=reply_sent from.messenger=m
