# MariaDB: each statement, with its text, its waits and who held the lock
#
# The offsets in a connection's THD are read from the server's own accessors, so no build is listed.

version 1
match mariadbd
service mariadb

# To keep literals in the statements, copy this profile and remove the next line.
redact mysql db.query.text

let id_of(thd) = u32(thd+offset_in(thd_get_thread_id))
let command = (u32)arg0
let QUERY = 3

root dispatch_command name=statement since=arrival \
	attr.db.system.name="mariadb" attr.db.connection.id=id_of(arg1) \
	text.db.operation.name="{db.query.text:verb}" rename="{db.query.text:verb}" title="{db.query.text}"
root dispatch_command if=command==QUERY attr.db.query.text=str(arg2) traceparent=arg2
root dispatch_command if=u64(arg1+offset_in(thd_current_db))!=0 \
	attr.db.namespace=str(u64(arg1+offset_in(thd_current_db)))
root dispatch_command if=u64(u64(arg1+offset_in(thd_user_name))+8)!=0 \
	attr.user.name=str(u64(u64(arg1+offset_in(thd_user_name))+8))
# A prepared statement has its text only here.
mark mysql_execute_command name=execute if=(u8)arg1==1 \
	root.db.query.text=str(u64(arg0+offset_in(thd_query_string)))
optional mark Diagnostics_area::set_error_status name=error \
	root.db.response.status_code=(u32)arg1 error="error {db.response.status_code}"

# A client that leaves, and a replica that reads the log for as long as it is connected.
root dispatch_command if=command==1 kind=background
root dispatch_command if=command==18 kind=background

span ha_commit_trans
state "Waiting for semi-sync ACK from slave" Repl_semi_sync_master::commit_trx
state "User sleep" Item_func_sleep::val_int

# A row lock. Among a THD's engines is InnoDB's transaction, which has the lock that it waits for,
# whose first member is that transaction again, and then the transaction that is in the way.
let THD = &_ZTV3THD+16
learn own_thd_at from 0 to 0x1000 if=u64(it)==arg0
learn thd_at from 0x40 to 0x1000 if=u64(u64(it))==THD
learn wait_at from 0x20 to 0x400 if=u64(u64(it))==base if=u64(u64(it+8)+thd_at)!=arg0
learn trx_at from 0 to 0x1000 if=u64(u64(it)+own_thd_at)!=0 if=u64(u64(it)+wait_at)!=0
let trx = u64(arg0+offset_in(thd_get_ha_data)+trx_at)

mark thd_wait_begin name="row lock" if=(u32)arg1>2 if=(u32)arg1<5 if=arg0!=0 \
	held=by_session inspect.row=arg0
inspect row state="Waiting for a row lock" holder=id_of(u64(u64(trx+wait_at+8)+thd_at)) \
	holder_in_transaction=1

# A table's, or GET_LOCK's. Only the search for a deadlock takes this kind of lock, last of all in the
# THD of whoever is in the way. The third byte of its options has 0x10 for BEGIN, 0x08 for no autocommit.
learn start_at from 0 to 0x800 if=u64(it)==THD
let owner = arg0-0x800+start_at

mark rw_pr_rdlock name=blocked inspect.metadata=arg0
span MDL_wait::timed_wait held=by_session state="Waiting for a metadata lock"
inspect metadata holder=id_of(owner)
let options = u8(owner+offset_in(thd_test_options)+2)
inspect metadata if=options>0x07 if=options<0x20 holder_in_transaction=1

# Its tickets are listed just before. It is in the way for as long as someone waits for the lock of one.
let TICKET = &_ZTV10MDL_ticket+16
learn waiting_at from 0xa0 to 0x200 if=u64(u64(it))==TICKET
learn queue_at from 0x180 to 0x400 if=u64(u64(it)-8)==TICKET if=u64(u64(u64(it)+48)+waiting_at)==u64(it)-8
learn wanted along 24 if=u64(u64(it+64)+queue_at)!=0
learn holds_at from 0 to 0x40 if=u64(u64(it))==TICKET if=u64(it-24+wanted)==TICKET
inspect metadata still_held=u64(arg0-0x40+holds_at)
