# Ceph OSD: each client op, from its arrival until its reply is written, with its replicas or shards
#
# Ceph hands an op from thread to thread through queues, so wake-ups alone lose it. Each key below
# is one such queue. With ceph-client, or on other OSDs, the same ids make one trace of a request.
#
# Nothing here is tied to a build. It reads the wire format, which can't change, and the head of a
# Message, which has not since release 14 and is checked on every op. All else is learned.

version 1
match ceph-osd
service ceph-osd
instance osd.{} -i --id -n --name

# A Message: its wire header, and the first buffer of its payload.
let tid(m)           = u64(m+0x20)
let type(m)          = u16(m+0x28)
let priority(m)      = u16(m+0x2a)
let version(m)       = u16(m+0x2c)
let front_bytes(m)   = u32(m+0x2e)
let data_bytes(m)    = u32(m+0x36)
let sender_type(m)   = u8(m+0x3c)
let sender(m)        = u64(m+0x3d)
let payload_bytes(m) = u32(m+0x80)
let front(m)         = u64(u64(u64(m+0x68)+8)+32)

let MDS    = 2
let OSD    = 4
let CLIENT = 8

learn connection_at from 0xc0 to 0x140 if=u64(u64(it))==&_ZTV15AsyncConnection+16
let connection(m) = u64(m+connection_at)

# Only msgr2's handshake tells both ends the other's number. Under msgr1 a peer's replies name it.
learn peer_at from 0x40 to 0x70 if=u8(it)==OSD if=u64(it+8)<0x100000
let peer(protocol) = u64(protocol+peer_at+8)

let OP             = 42
let OP_REPLY       = 43
let BACKOFF        = 61
let EC_WRITE       = 108
let EC_WRITE_REPLY = 109
let EC_READ        = 110
let EC_READ_REPLY  = 111
let REPOP          = 112
let REPOP_REPLY    = 113
let LOG_ENTRY      = 114
let LOG_REPLY      = 115

# Payloads. Those of ops and of shards open with the placement group.
let pool(m)          = u64(front(m)+7)
let seed(m)          = u32(front(m)+15)
let flags(m)         = u8(front(m)+32)
let repop_type(m)    = u8(front(m)+38)
let repop_client(m)  = u64(front(m)+39)
let repop_tid(m)     = u64(front(m)+47)
let shard_tid(m)     = u64(front(m)+45)
let shard_op(m)      = pool(m), seed(m), shard_tid(m)
let shard_type(m)    = u8(front(m)+59)
let shard_client(m)  = u64(front(m)+60)
let shard_req_tid(m) = u64(front(m)+68)
let shard_version(m) = u64(past(past(past(front(m)+82)+2)+2))
let log_tid(m)       = u64(front(m)+29)

# An op's incarnation, time, locator and object follow its trace, and from version 9 a second trace.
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
enum entity 1=mon 2=mds 4=osd 8=client 16=mgr

# A message arrives, and becomes an op. The request id, client and tid, is the same on every OSD.
let m = unwrap(arg1, "*intrusive_ptr<Message>*")
let reqid = sender(m), tid(m)
let repop_id = repop_client(m), repop_tid(m)

root ceph-osd:OpRequest::OpRequest timed=no assume=front_bytes(m)==payload_bytes(m) if=type(m)==OP \
	name=osd_op since=arrival recv.osd_op=reqid trace=reqid parent=1 id=2 \
	to.op=arg0 to.reqid=reqid to.answer=connection(m),tid(m) \
	attr.ceph.role="primary" attr.ceph.bytes=data_bytes(m) attr.ceph.reqid.type=entity(sender_type(m)) \
	attr.ceph.reqid.client=sender(m) attr.ceph.reqid.tid=tid(m) \
	text.ceph.reqid="{ceph.reqid.type}.{ceph.reqid.client}.{ceph.reqid.incarnation}:{ceph.reqid.tid}" \
	text.ceph.pg="{ceph.pool}.{ceph.pg.seed:x}" title="{ceph.access} {ceph.reqid}, pg {ceph.pg}, {ceph.object}"
mark ceph-osd:OpRequest::OpRequest if=type(m)==OP if=version(m)==8 assume=u8(front(m)+6)==1 \
	if=namespace(tail_8(m))!=USERS_KEYS \
	attr.ceph.access=access(flags(m)) attr.ceph.pool=pool(m) attr.ceph.pg.seed=seed(m) \
	attr.ceph.reqid.incarnation=u32(tail_8(m)) attr.ceph.object=object(tail_8(m))
mark ceph-osd:OpRequest::OpRequest if=type(m)==OP if=version(m)>8 assume=version(m)==9 \
	if=namespace(tail_9(m))!=USERS_KEYS \
	attr.ceph.access=access(flags(m)) attr.ceph.pool=pool(m) attr.ceph.pg.seed=seed(m) \
	attr.ceph.reqid.incarnation=u32(tail_9(m)) attr.ceph.object=object(tail_9(m))

# A primary reads its own shard by a message to itself, which is never encoded.
mark ceph-osd:OpRequest::OpRequest if=payload_bytes(m)==0 name=own_shard from.messenger=m

# So does a replica's or a shard's part of it, the log entry of a write that failed, and each answer.
# A shard's write with no version only rolls earlier ones forward, and nobody waits for it.
mark ceph-osd:OpRequest::OpRequest if=type(m)>107 if=type(m)<116 \
	peer.osd=sender(m) attr.ceph.from_osd=sender(m)
root ceph-osd:OpRequest::OpRequest timed=no if=type(m)==REPOP name=osd_repop since=arrival \
	recv.osd_repop=reqid to.op=arg0 trace=repop_id parent=2 attr.ceph.role="replica" \
	attr.ceph.reqid.client=repop_client(m) attr.ceph.reqid.tid=repop_tid(m)
root ceph-osd:OpRequest::OpRequest timed=no if=type(m)==EC_WRITE if=shard_version(m)>0 \
	name=osd_shard_write since=arrival \
	recv.osd_shard=shard_op(m) to.op=arg0 trace=shard_client(m),shard_req_tid(m) parent=2 \
	attr.ceph.role="shard" attr.ceph.reqid.client=shard_client(m) attr.ceph.reqid.tid=shard_req_tid(m)
root ceph-osd:OpRequest::OpRequest timed=no if=type(m)==EC_READ if=payload_bytes(m)>0 \
	name=osd_shard_read since=arrival \
	recv.osd_shard=shard_op(m) to.op=arg0 attr.ceph.role="shard"
root ceph-osd:OpRequest::OpRequest timed=no if=type(m)==LOG_ENTRY name=osd_log_entry since=arrival \
	recv.osd_log_entry=sender(m),log_tid(m) to.op=arg0 to.answer=connection(m),log_tid(m) attr.ceph.role="replica"
mark ceph-osd:OpRequest::OpRequest if=type(m)==REPOP_REPLY name=sub_op_commit_rec \
	from.sub_op=tid(m) recv.osd_repop_reply=repop_id,sender(m)
mark ceph-osd:OpRequest::OpRequest if=type(m)>EC_WRITE if=type(m)<REPOP if=type(m)!=EC_READ \
	if=payload_bytes(m)>0 name=shard_reply_rec from.sub_op=shard_tid(m) recv.osd_shard_reply=shard_op(m),sender(m)
mark ceph-osd:OpRequest::OpRequest if=type(m)==LOG_REPLY name=log_reply_rec \
	from.sub_op=log_tid(m) recv.osd_log_reply=log_tid(m),sender(m)

# An OSD's own writes, as for a trim, and its reads for recovery, are no client's.
let CLIENT_PRIORITY = 63

mark ceph-osd:OpRequest::OpRequest if=type(m)==REPOP if=repop_type(m)==OSD kind=background
mark ceph-osd:OpRequest::OpRequest if=type(m)==EC_WRITE if=shard_type(m)!=CLIENT if=shard_type(m)!=MDS \
	kind=background
mark ceph-osd:OpRequest::OpRequest if=type(m)==EC_READ if=payload_bytes(m)>0 \
	if=priority(m)<CLIENT_PRIORITY kind=background

mark ceph-osd:OpRequest::OpRequest to.op_queue=arg0 attr.ceph.osd=instance \
	idle="held back by the op scheduler (mClock)"

# An op thread takes it up, and again each time that it had to wait for an object or a map.
let DELAYED = 4

span ceph-osd:OSD::dequeue_op from.op_queue=u64(arg2) from.requeue=u64(arg2)
optional mark ceph-osd:OpRequest::mark_flag_point if=(u8)arg1==DELAYED name=delayed \
	to.requeue=arg0 attr.ceph.reason=str(arg2) state="{ceph.reason}"
optional span ceph-osd:BlueStore::read attr.ceph.offset=arg3 attr.ceph.bytes=arg4

# After a change of the map, an op may be dropped with no reply, and its client sends it elsewhere.
optional mark ceph-osd:OpRequest::_unregistered from.op=arg0 kind=let_go

# BlueStore: prepared, data written, metadata committed, and the callback on an op thread.
let first(list) = u64(u64(list)+16)
learn callbacks_at from 0x80 to 0x200 if=u64(first(it))==&_ZTVN12PrimaryLogPG14BlessedContextE+16

mark ceph-osd:BlueStore::_txc_calc_cost name=bluestore_prepare to.bluestore_txc=arg1
mark ceph-osd:BlueStore::_txc_finish_io name=bluestore_io_done from.bluestore_txc=arg1 \
	next="bstore_kv_sync"
mark ceph-osd:BlueStore::_txc_committed_kv name=bluestore_kv_done \
	from.bluestore_txc=arg1 to.on_commit=first(arg1+callbacks_at)
span ceph-osd:PrimaryLogPG::BlessedContext::finish name=op_commit from.on_commit=arg0

# A message counts as sent when the messenger's thread writes it, not when it is queued.
optional mark ceph-osd:DispatchQueue::local_delivery name=queued to.messenger=m
mark ceph-osd:ProtocolV2::send_message|ProtocolV1::send_message name=queued to.messenger=m
mark ceph-osd:ProtocolV2::send_message if=type(m)>107 if=type(m)<116 peer.osd=peer(arg0)
mark ceph-osd:ProtocolV2::send_message|ProtocolV1::send_message if=type(m)==BACKOFF \
	state="told to back off: PG not active, or object unfound"

mark ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)>107 if=type(m)<116 \
	from.messenger=m
mark ceph-osd:ProtocolV2::write_message if=type(m)>107 if=type(m)<116 \
	peer.osd=peer(arg0) attr.ceph.to_osd=peer(arg0)
mark ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==REPOP \
	name=sub_op_sent to.sub_op=tid(m) send.osd_repop=reqid
mark ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==EC_WRITE \
	name=shard_sent to.sub_op=shard_tid(m) send.osd_shard=shard_op(m)
mark ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==EC_READ \
	name=shard_sent to.sub_op=shard_tid(m) send.osd_shard=shard_op(m)
mark ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==LOG_ENTRY \
	name=log_entry_sent to.sub_op=log_tid(m) send.osd_log_entry=sender(m),log_tid(m)
end ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==REPOP_REPLY \
	name=commit_sent send.osd_repop_reply=repop_id,sender(m)
end ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message \
	if=type(m)>EC_WRITE if=type(m)<REPOP if=type(m)!=EC_READ \
	name=shard_reply_sent send.osd_shard_reply=shard_op(m),sender(m)
end ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==LOG_REPLY \
	name=log_reply_sent from.answer=connection(m),log_tid(m) send.osd_log_reply=log_tid(m),sender(m)
end ceph-osd:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP_REPLY \
	name=reply_sent from.messenger=m from.answer=connection(m),tid(m) send.osd_op_reply=reqid

# What an op may have to wait behind. None of these is called while the cluster is at rest.
optional span ceph-osd:PGRecovery::run|PGRecoveryMsg::run|PGRecoveryContext::run \
	name=recovery state="behind recovery"
optional span ceph-osd:PGSnapTrim::run name=snap_trim state="behind snap trim"
optional span ceph-osd:PGScrubResched::run|PGScrubGetNextChunk::run|PGScrubChunkIsFree::run|PGRepScrub::run|PGRepScrubResched::run \
	name=scrub state="behind scrub"

# All that "watch" leaves in: two hits for a client's op. A slow replica shows at its primary.
tripwire root ceph-osd:_ZN7_mosdop6MOSDOpISt6vectorI5OSDOpSaIS2_EEE14decode_payloadEv|MOSDOp::decode_payload \
	name=osd_op to.answer=connection(arg0),tid(arg0)
tripwire end ceph-osd:MOSDOpReply::encode_payload from.answer=connection(arg0),tid(arg0)

# The same, for a call that began before the attach.
state "behind recovery" *::PGRecovery::run *::PGRecoveryMsg::run *::PGRecoveryContext::run
state "behind snap trim" *::PGSnapTrim::run
state "in RocksDB's iterator" rocksdb::DBIter::*
state "in RocksDB's compaction" rocksdb::CompactionJob::* rocksdb::DBImpl::DelayWrite
