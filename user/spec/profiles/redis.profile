# Redis: each command from its arrival until its reply is written, and what held the reply up
#
# Replies go out at the end of a turn of the event loop, long after processCommand has returned.
# Commands that a client sends before its reply is written are one request.

version 1
match redis-server
# Debian's redis-server is a link to this name.
match redis-check-rdb
service redis

# Debian 12, 5:7.0.15-1~deb12u7 and u10, amd64. Other builds lose the command's name, and on a
# replica can't tell its master's commands from a client's.
build-id b2bcad6d23563e10222dc42e7a9b0e07f5c56033 a50d6825e71f1473372299161f75fe50e80452de

let command(client) = str(u64(u64(u64(client+0x50))+8)) or str(u64(u64(client->argv)+8))
let flags(client) = u8(client+8) or (u8)client->flags

root processCommand name=command since=arrival until=written to.reply=arg0 \
	attr.db.system.name="redis" attr.db.operation.name=command(arg0)
end writeToClient from.reply=arg0
end freeClient from.reply=arg0

# BLPOP, XREAD BLOCK and the like wait because the client asked them to.
optional end blockForKeys from.reply=arg0 kind=long_poll

# Replication, most of which gets no reply: a replica's commands, and on a replica its master's.
let MASTER = 2

optional end replconfCommand from.reply=arg0 kind=background
optional end syncCommand from.reply=arg0 kind=background
optional end processCommand if=flags(arg0)==MASTER kind=background

span flushAppendOnlyFile
span redisFork
optional span rdbSave
