# Redis and Valkey: each command from its arrival until its reply is written, and what held it up
#
# Replies go out at the end of a turn of the event loop, long after processCommand has returned.
# Commands that a client sends before its reply is written are one request.

version 1
match redis-server
match valkey-server
# Debian's servers are links to these names.
match redis-check-rdb
match valkey-check-rdb
service redis

# The name comes from the server's table, and never from the client, which might send a password.
# A client has cmd and lastcmd side by side. A command's full name is its first text on the heap.
learn command_at from 0x30 to 0x200 if=u64(it)==u64(it+8) if=u8(u64(u64(it)))>0x40 \
	if=u64(it)<&server+0x1000000
learn name_at from 0x60 to 0x200 if=u64(it)>&server+0x1000000 \
	if=u8(u64(it))>0x60 if=u8(u64(it))<0x7b

root processCommand name=command since=arrival until=written to.reply=arg0 \
	attr.db.system.name="redis" rename="{db.operation.name:verb}"
mark call from.reply=arg0 root.db.operation.name=str(u64(u64(arg0+command_at)+name_at))
optional mark afterErrorReply name=error from.reply=arg0 error="the reply was an error"
# Valkey's I/O threads spin, so nothing but this shows that a reply was still with the main thread.
optional mark trySendWriteToIOThreads name=offloaded from.reply=arg0
end writeToClient|ioThreadWriteToClient|postWriteToClient name=writeToClient from.reply=arg0
end freeClient from.reply=arg0

# BLPOP, XREAD BLOCK and the like wait because the client asked them to.
optional end blockForKeys from.reply=arg0 kind=long_poll
# WAIT, a module's command, or any under CLIENT PAUSE, is put aside until it can be answered.
optional mark blockClient|blockPostponeClient name=blocked from.reply=arg0 to.blocked=arg0 \
	state="blocked by CLIENT PAUSE, WAIT or a module"

# Replication, most of which gets no reply: a replica's commands, and on a replica its master's.
# Where a client's flags come second, a master's are 2; elsewhere a pointer is there, which never is.
optional end replconfCommand from.reply=arg0 kind=background
optional end syncCommand from.reply=arg0 kind=background
optional end processCommand if=u8(arg0+8)==2 kind=background

span flushAppendOnlyFile
span redisFork|serverFork
optional span rdbSave
