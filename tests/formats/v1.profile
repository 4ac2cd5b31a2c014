# Every construct of version 1. Later releases must read it the same way: never edit this file.
version 1
match server !libother.so*
build-id 5d41402abc4b2a76
service jobs
instance jobs.{} -i --id
redact sql db.query.text

let size(job) = u32(job+0x10) or job->header.size
let job = arg0, i16(arg1-2)
enum outcome 0=done -1="not done"

root server:jobs::submit name=job if=(i32)arg2>-1 if=u8(&paused)==0 to.job=job \
	trace=arg3 id=1 parent=2 attr.db.query.text=str(arg4)
root serve traceparent=arg5 recv.call=arg0
span "operator new" from.job=job send.call=ret attr.size=size(arg0) attr.outcome=outcome((i32)ret)
optional mark usdt:jobs:queued if=arg0!=0 if=arg1<8 attr.stage="queued"
end server:0x4a10 from.job=job
fallback root execute
