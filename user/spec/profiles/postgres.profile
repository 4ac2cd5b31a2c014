# PostgreSQL: each statement, with its text, its waits and who held the lock
#
# Give the postmaster's PID, and every backend is followed. Offsets that differ between releases
# are learned, so no build is listed.

version 1
match postgres
service postgresql

# To keep literals in the statements, copy this profile and remove the next line.
redact sql db.query.text

# In struct Port, the database's name and the user's are the first two texts side by side.
learn names_at from 0x140 to 0x1c0 if=u8(u64(it))>0x20 if=u8(u64(it+8))>0x20
let names = u64(&MyProcPort)+names_at

# A backend reports its statement's text as it starts, and no text as it gets ready for the next.
# Background workers and WAL senders report activity too, but never get ready for a query.
# The USDT probe query__done would not do as the end: it doesn't fire after an error.
root postgres:pgstat_report_activity name=statement timed=no since=arrival split=on_change \
	if=arg1!=0 if=u64(&MyProcPort)!=0 if=u8(&am_walsender)==0 \
	attr.db.system.name="postgresql" attr.db.query.text=str(arg1) traceparent=arg1 \
	attr.db.connection.id=i32(&MyProcPid) \
	attr.db.namespace=str(u64(names)) attr.user.name=str(u64(names+8)) \
	text.db.operation.name="{db.query.text:verb}" rename="{db.query.text:verb}" \
	title="{db.query.text}"
end postgres:pgstat_report_activity name=ready if=arg1==0
optional mark postgres:AbortCurrentTransaction name=error error="the statement failed"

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
span postgres:WaitEventSetWait if=event>0x02ffffff if=event<0x04000000 name=Lock \
	held=by_session inspect.lock=0 state="{postgresql.wait_event}"
span postgres:WaitEventSetWait if=event==0x06000000 name=ClientRead
span postgres:WaitEventSetWait if=event==0x06000001 name=ClientWrite state="Client:ClientWrite"
span postgres:WaitEventSetWait if=event>0x07ffffff if=event<0x09000000 name=IPC
span postgres:WaitEventSetWait if=event>0x08ffffff if=event<0x0a000000 name=Timeout held=by_timer
span postgres:PGSemaphoreLock name=LWLock held=in_request
optional mark postgres:usdt:postgresql:lwlock__wait__start attr.postgresql.wait_event=str(arg0)
optional span postgres:pg_fdatasync name=WALSync attr.postgresql.wait_event="IO:WALSync"

# The other waits are numbered anew in each release, but the functions that make them stay.
state "IPC:SyncRep" SyncRepWaitForLSN
state "IPC:ProcArrayGroupUpdate" ProcArrayEndTransaction
state "IPC:XactGroupUpdate" TransactionIdSetTreeStatus
state "IPC:CheckpointDone" RequestCheckpoint
state "IPC:SafeSnapshot" GetSerializableTransactionSnapshot
state "IPC:ParallelFinish" WaitForParallelWorkersToFinish
state "IPC:ProcSignalBarrier" WaitForProcSignalBarrier
state "Timeout:PgSleep" pg_sleep
state "Timeout:VacuumDelay" vacuum_delay_point
state "IO:WALSync" issue_xlog_fsync
state "IO:AioIoCompletion" pgaio_wref_wait
state "IO:DataFileRead" mdread mdreadv mdstartreadv
state "IO:DataFileWrite" mdwrite mdwritev
state "IO:DataFileExtend" mdextend mdzeroextend

role checkpointer CheckpointerMain
role "background writer" BackgroundWriterMain
role walwriter WalWriterMain
role walsender exec_replication_command
role walreceiver WalReceiverMain
role "io worker" IoWorkerMain
role "autovacuum worker" AutoVacWorkerMain
role startup StartupProcessMain

# Who holds a lock. A PGPROC has waitLock, and then waitProcLock, which points back at both.
let me = u64(&MyProc)
let waits_for = u32(u64(&my_wait_event_info))
learn pid_at in me from 0 to 0x100 if=i32(it)==i32(&MyProcPid)
learn lock_at from 0 to 0x200 if=u64(u64(it+8))==u64(it) if=u64(u64(it+8)+8)==me

# A LOCK's list of PROCLOCKs is at 24. From a link, the holder is at -24, and its modes at -8. The
# holder of the strongest mode is in the way, either of us or of those who wait ahead of us.
let holders = u64(me+lock_at)+24
learn strong along 8 if=u32(it-8)>15 if=u64(it-24)!=me
learn writing along 8 if=u32(it-8)>7 if=u64(it-24)!=me
learn weak along 8 if=u32(it-8)>0 if=u64(it-24)!=me
let pid_of(link) = i32(u64(link-24)+pid_at)

inspect lock holder=pid_of(holders+strong) holder=pid_of(holders+writing) holder=pid_of(holders+weak)
inspect lock if=waits_for!=0x0300000a holder_in_transaction=1

# PgBackendStatus has the last statement at 248.
inspect at_attach if=u64(&MyProcPort)!=0 if=u8(&am_walsender)==0 \
	session=i32(&MyProcPid) statement=str(u64(u64(&MyBEEntry)+248))
inspect at_attach if=waits_for>0x02ffffff if=waits_for<0x04000000 state=wait_event(waits_for) \
	holder=pid_of(holders+strong) holder=pid_of(holders+writing) holder=pid_of(holders+weak)
inspect at_attach if=waits_for!=0x0300000a holder_in_transaction=1

# A commit that waits for a standby.
optional mark postgres:SyncRepWaitForLSN if=u8(u64(&SyncRepStandbyNames))!=0 inspect.standby=0
inspect standby if=waits_for>0x07ffffff if=waits_for<0x09000000 state="IPC:SyncRep" \
	awaited=str(u64(&SyncRepStandbyNames))
