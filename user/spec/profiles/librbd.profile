# Ceph block device client (librbd): each read, write, discard and flush, until its result is taken
#
# A stripped librbd exports nothing between those two points, so the path is found by wake-ups,
# which suffice for one request at a time. With librbd1-dbg the optional lines follow each request
# through the journal and to its objects; trace the OSDs too, and their spans join it.

version 1
match librbd.so*

# Debian 12, 16.2.15+ds-0+deb12u2, amd64: librbd, then libceph-common.
build-id b4aaeac9d3ede85f6daa9723c7399c514e6945ea 6d9e85cfdbbe7ffde9110924123f9a3b2af5425c

# The caller's completion is a wrapper around the one that librbd uses inside.
let inner(completion) = u64(completion)

root librbd.so.1:rbd_aio_write name=rbd_write to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_write2 name=rbd_write to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_writev name=rbd_write to.completion=inner(arg4) attr.rbd.offset=arg3
root librbd.so.1:rbd_aio_read name=rbd_read to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_read2 name=rbd_read to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_readv name=rbd_read to.completion=inner(arg4) attr.rbd.offset=arg3
root librbd.so.1:rbd_aio_discard name=rbd_discard to.completion=inner(arg3) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:rbd_aio_flush name=rbd_flush to.completion=inner(arg1)
root librbd.so.1:librbd::Image::aio_write2 name=rbd_write to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
root librbd.so.1:librbd::Image::aio_read2 name=rbd_read to.completion=inner(arg4) \
	attr.rbd.offset=arg1 attr.rbd.bytes=arg2
end librbd.so.1:rbd_aio_get_return_value from.completion=inner(arg0)
end librbd.so.1:librbd::RBD::AioCompletion::get_return_value from.completion=inner(arg0)

# The image's request, its journal entry, and a request for each object that it touches.
let completion(request) = u64(request+0x10) or request->m_aio_comp
let kind(spec)          = u32(spec+0x30)    or spec->request.which_
let journal_tid(spec)   = u64(spec+0x48)    or u64(spec->request.storage_+0x10)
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
let type(m)        = u16(m+0x28)        or u16(m->header.type)
let tid(m)         = u64(m+0x20)        or u64(m->header.tid)
let sender(m)      = u64(m+0x3d)        or u64(m->header.src.num)
let peer(protocol) = u64(protocol+0x50) or protocol->peer_name._num
let object(m)      = str(u64(m+0x150))
let OSD_OP = 42

optional span libceph-common.so.2:ProtocolV2::send_message if=type(arg1)==OSD_OP name=rados_op \
	to.messenger=arg1 attr.ceph.object=object(arg1)
optional mark libceph-common.so.2:ProtocolV2::write_message if=type(arg1)==OSD_OP name=op_sent \
	from.messenger=arg1 send.osd_op=sender(arg1),tid(arg1) attr.ceph.to_osd=peer(arg0)
