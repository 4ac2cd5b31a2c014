# MySQL: each statement, with its text, its waits and who held the lock
#
# The offsets in a connection's THD are read from the server's own accessors, so no build is listed.

version 1
match mysqld
service mysql

# To keep literals in the statements, copy this profile and remove the next line.
redact mysql db.query.text

let id_of(thd) = u32(thd+offset_in(thd_get_thread_id))
let command = (u32)arg2
let QUERY = 3

root dispatch_command takes=*COM_DATA* name=statement since=arrival \
	attr.db.system.name="mysql" attr.db.connection.id=id_of(arg0) \
	text.db.operation.name="{db.query.text:verb}" rename="{db.query.text:verb}" title="{db.query.text}"
root dispatch_command takes=*COM_DATA* if=command==QUERY \
	attr.db.query.text=str(u64(arg1)) traceparent=u64(arg1)
# A prepared statement has its text only here.
mark mysql_execute_command name=execute if=(u8)arg1==1 \
	root.db.query.text=str(u64(arg0+offset_in(_Z16thd_query_unsafeP3THD)))
optional mark Diagnostics_area::set_error_status takes=*char* name=error \
	root.db.response.status_code=(u32)arg1 error="error {db.response.status_code}"

# A client that leaves, and a replica that reads the log for as long as it is connected.
root dispatch_command takes=*COM_DATA* if=command==1 kind=background
root dispatch_command takes=*COM_DATA* if=command==18 kind=background
root dispatch_command takes=*COM_DATA* if=command==30 kind=background

span ha_commit_trans
optional span log_write_up_to
state "User sleep" Item_func_sleep::val_int

# A row lock. A query thread's parent has its transaction. That has the one that is in the way, and
# then the lock that it waits for, whose first member is the waiting transaction again.
let THD = &_ZTV3THD+16
learn thd_at from 0x40 to 0x1000 if=u64(u64(it))==THD
learn blocker_at from 0x20 to 0x400 if=u64(u64(it+8))==base if=u64(u64(it)+thd_at)!=0
learn trx_at from 0 to 0x100 if=u64(u64(it)+blocker_at)!=0
let trx = u64(u64(arg0+8)+trx_at)

span lock_wait_suspend_thread held=by_session state="Waiting for a row lock" inspect.row=arg0
inspect row holder=id_of(u64(u64(trx+blocker_at)+thd_at)) holder_in_transaction=1

# A table's, or GET_LOCK's. The search for a deadlock visits the context of whoever is in the way, which
# is part of their THD. The third byte of its options has 0x10 for BEGIN, 0x08 for no autocommit.
learn start_at from 0 to 0x800 if=u64(it)==THD
let owner = arg0-0x800+start_at

mark MDL_context::visit_subgraph name=blocked inspect.metadata=arg0
span MDL_wait::timed_wait held=by_session state="Waiting for a metadata lock"
inspect metadata holder=id_of(owner)
let options = u8(owner+offset_in(thd_test_options)+2)
inspect metadata if=options>0x07 if=options<0x20 holder_in_transaction=1

# A context lists its tickets. It is in the way for as long as someone waits for the lock of one.
let TICKET = &_ZTV10MDL_ticket+16
let context(ticket) = u64(ticket+48)
let lock(ticket)    = u64(ticket+56)
learn waiting_at from 0xd0 to 0x200 if=u64(u64(it))==TICKET
learn queue_at from 0x180 to 0x400 if=u64(u64(it))==TICKET if=u64(context(u64(it))+waiting_at)==u64(it)
learn wanted along 8 if=u64(lock(it)+queue_at)!=0
learn holds_at from 0x60 to 0xa0 if=u64(u64(it))==TICKET if=u64(it-8+wanted)==TICKET
inspect metadata still_held=u64(arg0+holds_at)

# A lock only counts those who read or write rows, so there that search ends at a waiter's ticket.
let kind(ticket)    = u32(ticket+40)
let counted(ticket) = u8(ticket+64)
let READS = 3
let KEEPS_OUT_WRITERS = 6
let KEEPS_OUT_ALL = 8

let waiter = context(arg0)-0x800+start_at
learn context_at in waiter from 0 to 0x800 if=it==context(arg0)
learn user along 8 if=lock(it)==lock(arg0) if=counted(it)==1 if=kind(arg0)>KEEPS_OUT_ALL
learn writer along 8 if=lock(it)==lock(arg0) if=counted(it)==1 if=kind(arg0)>KEEPS_OUT_WRITERS if=kind(it)>READS
learn uses_at from 0x60 to 0xa0 if=u64(u64(it))==TICKET if=u64(it-8+user)==TICKET
learn writes_at from 0x60 to 0xa0 if=u64(u64(it))==TICKET if=u64(it-8+writer)==TICKET

# The server lists its THDs in eight arrays, which move to the heap once they have 60.
let sessions = u64(&_ZN18Global_THD_manager11thd_managerE)
learn user_at from 0 to 0xf38 if=u64(u64(it))==THD if=u64(u64(it)+context_at+uses_at)!=0
learn writer_at from 0 to 0xf38 if=u64(u64(it))==THD if=u64(u64(it)+context_at+writes_at)!=0
learn users_at from 8 to 0xf38 if=i32(it-4)==-1 if=u64(u64(it)+user_at)!=0
learn writers_at from 8 to 0xf38 if=i32(it-4)==-1 if=u64(u64(it)+writer_at)!=0

mark MDL_lock::visit_subgraph name=blocked inspect.ticket=arg1
inspect ticket if=u64(sessions+writer_at)!=0 holder=id_of(u64(sessions+writer_at)) holder_in_transaction=1
inspect ticket if=u64(sessions+user_at)!=0 holder=id_of(u64(sessions+user_at)) holder_in_transaction=1
inspect ticket if=u64(sessions+writers_at)!=0 holder=id_of(u64(u64(sessions+writers_at)+writer_at)) \
	holder_in_transaction=1
inspect ticket if=u64(sessions+users_at)!=0 holder=id_of(u64(u64(sessions+users_at)+user_at)) \
	holder_in_transaction=1
inspect ticket holder=id_of(waiter)
