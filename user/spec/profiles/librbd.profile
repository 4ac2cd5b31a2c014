# Ceph block device client (librbd): each read, write, discard and flush, until its result is taken
#
# A stripped librbd exports nothing between those two points, so the path is found by wake-ups,
# which suffice for one request at a time. With librbd1-dbg the optional lines follow each request
# through the journal and to its objects; trace the OSDs too, and their spans join it.

version 1
match librbd.so*

# The caller's completion is a wrapper around the one that librbd uses inside.
let inner(completion) = u64(completion)

root librbd.so.1:rbd_aio_write|rbd_aio_write2|librbd::Image::aio_write|librbd::Image::aio_write2 \
	name=rbd_write to.completion=inner(arg4) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_writev name=rbd_write to.completion=inner(arg4) attr.rbd.offset=arg3
root librbd.so.1:rbd_aio_read|rbd_aio_read2|librbd::Image::aio_read|librbd::Image::aio_read2 \
	name=rbd_read to.completion=inner(arg4) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_readv name=rbd_read to.completion=inner(arg4) attr.rbd.offset=arg3
root librbd.so.1:rbd_aio_discard|librbd::Image::aio_discard \
	name=rbd_discard to.completion=inner(arg3) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_flush|librbd::Image::aio_flush name=rbd_flush to.completion=inner(arg1)
optional root librbd.so.1:rbd_aio_write_zeroes|librbd::Image::aio_write_zeroes \
	name=rbd_write_zeroes to.completion=inner(arg3) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_writesame \
	name=rbd_writesame to.completion=inner(arg5) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:librbd::Image::aio_writesame \
	name=rbd_writesame to.completion=inner(arg4) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_compare_and_write|librbd::Image::aio_compare_and_write \
	name=rbd_compare_and_write to.completion=inner(arg5) attr.rbd.offset=arg1 attr.rbd.bytes=arg2
end librbd.so.1:rbd_aio_get_return_value|librbd::RBD::AioCompletion::get_return_value \
	from.completion=inner(arg0)

# The image's request, its journal entry, and a request for each object that it touches.
# These offsets give only keys, so where one is wrong its spans are left out, and nothing else.
let completion(request) = u64(request+0x10)
let kind(spec)          = u32(spec+0x30)
let journal_tid(spec)   = u64(spec+0x48)
let WRITE = 2

optional span librbd.so.1:librbd::io::ImageRequest<librbd::ImageCtx>::send name=image_request \
	from.completion=completion(arg0)
optional span librbd.so.1:librbd::Journal<librbd::ImageCtx>::append_write_event \
	name=journal_append to.journal=ret
optional mark librbd.so.1:librbd::Journal<librbd::ImageCtx>::handle_io_event_safe \
	name=journal_safe from.journal=arg2
optional span librbd.so.1:librbd::io::ImageWriteRequest<librbd::ImageCtx>::create_object_request \
	name=create_object_request to.dispatch=ret
optional span librbd.so.1:librbd::io::ObjectDispatchSpec::send name=object_dispatch \
	if=kind(arg0)==WRITE from.dispatch=arg0 from.journal=journal_tid(arg0)
optional mark librbd.so.1:librbd::io::AbstractObjectWriteRequest<librbd::ImageCtx>::write_object \
	name=write_object to.object=arg0
optional span librbd.so.1:librbd::io::AbstractObjectWriteRequest<librbd::ImageCtx>::handle_write_object \
	name=object_written from.object=arg0
optional mark librbd.so.1:librbd::io::ObjectReadRequest<librbd::ImageCtx>::read_object \
	name=read_object to.object=arg0
optional span librbd.so.1:librbd::io::ObjectReadRequest<librbd::ImageCtx>::handle_read_object \
	name=object_read from.object=arg0
optional mark librbd.so.1:librbd::io::AioCompletion::complete_request name=object_done \
	from.completion=arg0

# Each op to an OSD, as in ceph-client. Its object says what it is for: rbd_data or journal_data.
let tid(m)    = u64(m+0x20)
let type(m)   = u16(m+0x28)
let sender(m) = u64(m+0x3d)
let OSD = 4
let OP  = 42
let OP_REPLY = 43

learn connection_at from 0xc0 to 0x140 if=u64(u64(it))==&_ZTV15AsyncConnection+16
learn peer_at from 0x40 to 0x70 if=u8(it)==OSD if=u64(it+8)<0x100000
# The op's first string: a pointer to a lower-case letter, and then a length.
learn object_at from 0x140 to 0x200 if=u64(it+8)>0 if=u64(it+8)<2048 if=u8(u64(it))>0x60 if=u8(u64(it))<0x7b
let peer      = u64(arg0+peer_at+8)
let answer(m) = u64(m+connection_at), tid(m)
let m = unwrap(arg1, "*intrusive_ptr<Message>*")

optional span libceph-common.so.2:ProtocolV2::send_message|ProtocolV1::send_message if=type(m)==OP \
	name=rados_op to.messenger=m attr.ceph.object=str(u64(m+object_at))
optional mark libceph-common.so.2:ProtocolV2::write_message|ProtocolV1::write_message if=type(m)==OP \
	name=op_sent from.messenger=m to.answer=answer(m) send.osd_op=sender(m),tid(m)
optional mark libceph-common.so.2:ProtocolV2::write_message if=type(m)==OP \
	peer.osd=peer attr.ceph.to_osd=peer
optional mark libceph-common.so.2:DispatchQueue::fast_dispatch if=type(m)==OP_REPLY \
	name=reply_received from.answer=answer(m) recv.osd_op_reply=sender(m),tid(m)
