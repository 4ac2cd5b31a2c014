# RocksDB: writes and reads, and the flushes, compactions and leaders that they wait for

version 1
match librocksdb.so*
match db_bench

root rocksdb::DBImpl::WriteImpl
optional root rocksdb::DBImpl::GetImpl
optional root rocksdb::DBImpl::MultiGet
optional root rocksdb::DBImplReadOnly::Get|rocksdb::DBImplReadOnly::GetImpl name=DBImplReadOnly::Get

# A seek steps over tombstones. So may Next(), which is called too often to be worth a probe.
optional root rocksdb::DBIter::Seek|rocksdb::DBIter::SeekForPrev
optional root rocksdb::DBIter::SeekToFirst|rocksdb::DBIter::SeekToLast
state "skipping deleted or overwritten keys" rocksdb::DBIter::FindNextUserEntry*

# Where a write waits. None of these is called on the fast path.
span rocksdb::DBImpl::DelayWrite
optional span rocksdb::DBImpl::WriteBufferManagerStallWrites
span rocksdb::DBImpl::SwitchMemtable
span rocksdb::WriteThread::BlockingAwaitState held=in_request
span rocksdb::WritableFileWriter::Sync
optional span rocksdb::WritableFileWriter::SyncWithoutFlush

# What it waits for.
span rocksdb::FlushJob::Run
span rocksdb::CompactionJob::Run
optional span rocksdb::GenericRateLimiter::Request
