# Ceph OSD: reads and replicated writes, from a message's arrival to its reply
#
# Ceph hands an op from thread to thread through queues, so wake-ups alone lose it. Each key below
# is one such queue. With ceph-client, or on other OSDs, the same ids make one trace of a request.

version 1
match ceph-osd
service ceph-osd
instance osd.{} -i --id

# Left of "or" are the offsets of this build: Debian 12, 16.2.15+ds-0+deb12u2, amd64.
# Any other build needs its debug symbols (ceph-osd-dbg), for the names on the right.
build-id fb66b3cec5f264a2f863d96fa875eb4ae39bb0bf

let held(ref)      = u64(ref)          or ref->px
let message(op)    = u64(op+0xe0)      or op->request
let client(op)     = u64(op+0xf0)      or op->reqid.name._num
let client_tid(op) = u64(op+0xf8)      or op->reqid.tid
let type(m)        = u16(m+0x28)       or u16(m->header.type)
let tid(m)         = u64(m+0x20)       or u64(m->header.tid)
let sender(m)      = u64(m+0x3d)       or u64(m->header.src.num)
let data_bytes(m)  = u32(m+0x36)       or u32(m->header.data_len)
let whoami(osd)    = u32(osd+0x7d8)    or osd->whoami
let peer(protocol) = u64(protocol+0x50) or protocol->peer_name._num
let on_commit(txc) = u64(u64(txc+0x140)+16) or u64(txc->oncommits._M_impl._M_node._M_next+16)

let OSD_OP          = 42
let OSD_OP_REPLY    = 43
let OSD_REPOP       = 112
let OSD_REPOP_REPLY = 113

# A message arrives. The request id, client and tid, is the same on every OSD. A repop has a tid
# of its own, from the primary, which its reply repeats.
let op = held(arg1)
let arrived = message(op)
let reqid = client(op), client_tid(op)

mark ceph-osd:OSD::enqueue_op to.op_queue=op
root ceph-osd:OSD::enqueue_op if=type(arrived)==OSD_OP name=osd_op since=arrival \
	recv.osd_op=reqid to.reqid=reqid trace=reqid parent=1 id=2 \
	attr.ceph.role="primary" attr.ceph.osd=whoami(arg0) attr.ceph.bytes=data_bytes(arrived) \
	attr.ceph.reqid.client=client(op) attr.ceph.reqid.tid=client_tid(op)
root ceph-osd:OSD::enqueue_op if=type(arrived)==OSD_REPOP name=osd_repop since=arrival \
	recv.osd_repop=sender(arrived),tid(arrived),whoami(arg0) trace=reqid parent=2 \
	attr.ceph.role="replica" attr.ceph.osd=whoami(arg0) \
	attr.ceph.reqid.client=client(op) attr.ceph.reqid.tid=client_tid(op)
mark ceph-osd:OSD::enqueue_op if=type(arrived)==OSD_REPOP_REPLY name=sub_op_commit_rec \
	from.reqid=reqid recv.osd_repop_reply=whoami(arg0),tid(arrived),sender(arrived) \
	peer.osd=sender(arrived) attr.ceph.from_osd=sender(arrived)

# An op thread takes it up, and again each time that it had to wait for an object or a map.
let DELAYED = 4

span ceph-osd:OSD::dequeue_op from.op_queue=held(arg2) from.requeue=held(arg2)
optional mark ceph-osd:OpRequest::mark_flag_point if=(u8)arg1==DELAYED name=delayed \
	to.requeue=arg0 attr.ceph.reason=str(arg2)
span ceph-osd:BlueStore::read attr.ceph.offset=arg3 attr.ceph.bytes=arg4

# BlueStore: prepared, data written, metadata committed, and the callback on an op thread.
mark ceph-osd:BlueStore::_txc_calc_cost name=bluestore_prepare to.bluestore_txc=arg1
mark ceph-osd:BlueStore::_txc_finish_io name=bluestore_io_done from.bluestore_txc=arg1
mark ceph-osd:BlueStore::_txc_committed_kv name=bluestore_kv_done \
	from.bluestore_txc=arg1 to.on_commit=on_commit(arg1)
span ceph-osd:PrimaryLogPG::BlessedContext::finish name=op_commit from.on_commit=arg0

# The commit itself serves a whole batch, so it has no key.
span ceph-osd:RocksDBStore::submit_transaction_sync

# A message counts as sent when the messenger's thread writes it, not when it is queued.
mark ceph-osd:ProtocolV2::send_message to.messenger=arg1
mark ceph-osd:ProtocolV2::send_message if=type(arg1)==OSD_REPOP peer.osd=peer(arg0)
mark ceph-osd:ProtocolV2::write_message if=type(arg1)==OSD_REPOP name=sub_op_sent \
	from.messenger=arg1 send.osd_repop=sender(arg1),tid(arg1),peer(arg0) \
	peer.osd=peer(arg0) attr.ceph.to_osd=peer(arg0)
end ceph-osd:ProtocolV2::write_message if=type(arg1)==OSD_REPOP_REPLY name=commit_sent \
	from.messenger=arg1 send.osd_repop_reply=peer(arg0),tid(arg1),sender(arg1) peer.osd=peer(arg0)
end ceph-osd:ProtocolV2::write_message if=type(arg1)==OSD_OP_REPLY name=reply_sent \
	from.messenger=arg1 send.osd_op_reply=peer(arg0),tid(arg1)

# With neither offsets nor names, each turn on an op thread is a request of its own.
fallback root ceph-osd:OSD::dequeue_op
fallback span ceph-osd:PrimaryLogPG::do_op
fallback span ceph-osd:BlueStore::queue_transactions
fallback span ceph-osd:BlueStore::read
