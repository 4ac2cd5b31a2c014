# PostgreSQL: each statement, with its text, its waits and who held the lock
#
# Give the postmaster's PID, and every backend is followed. Nothing here depends on a structure's
# layout, so no build is listed.

version 1
match postgres
service postgresql

# To keep literals in the statements, copy this profile and remove the next line.
redact sql db.query.text

# A backend reports its statement's text as it starts, and no text as it gets ready for the next.
# Background workers and WAL senders report activity too, but never get ready for a query.
# The USDT probe query__done would not do as the end: it doesn't fire after an error.
root postgres:pgstat_report_activity name=statement timed=no since=arrival \
	if=arg1!=0 if=u64(&MyProcPort)!=0 if=u8(&am_walsender)==0 \
	attr.db.system.name="postgresql" attr.db.query.text=str(arg1)
end postgres:pgstat_report_activity name=ready if=arg1==0

span postgres:XLogFlush
span postgres:XactLockTableWait attr.postgresql.holder_xid=(u32)arg0

# Waits, named as pg_stat_activity names them. Only these numbers are the same in every release.
enum wait_event 0x03000000=Lock:relation 0x03000001=Lock:extend 0x03000002=Lock:frozenid \
	0x03000003=Lock:page 0x03000004=Lock:tuple 0x03000005=Lock:transactionid \
	0x03000006=Lock:virtualxid 0x03000007=Lock:spectoken 0x03000008=Lock:object \
	0x03000009=Lock:userlock 0x0300000a=Lock:advisory 0x04000000=BufferPin:BufferPin \
	0x06000000=Client:ClientRead 0x06000001=Client:ClientWrite

let event = (u32)arg4

span postgres:WaitEventSetWait attr.postgresql.wait_event=wait_event(event)
span postgres:WaitEventSetWait if=event>0x02ffffff if=event<0x04000000 name=Lock
span postgres:WaitEventSetWait if=event==0x06000000 name=ClientRead
span postgres:WaitEventSetWait if=event==0x06000001 name=ClientWrite
span postgres:WaitEventSetWait if=event>0x07ffffff if=event<0x09000000 name=IPC
span postgres:WaitEventSetWait if=event>0x08ffffff if=event<0x0a000000 name=Timeout
span postgres:PGSemaphoreLock name=LWLock held=in_request
optional mark postgres:usdt:postgresql:lwlock__wait__start attr.postgresql.wait_event=str(arg0)
optional span postgres:pg_fdatasync name=WALSync attr.postgresql.wait_event="IO:WALSync"
