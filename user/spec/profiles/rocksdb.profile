# RocksDB: writes and reads, and the flushes, compactions and leaders that they wait for

version 1
match librocksdb.so*
match db_bench

root rocksdb::DBImpl::WriteImpl
optional root rocksdb::DBImpl::GetImpl

# Where a write waits. None of these is called on the fast path.
span rocksdb::DBImpl::DelayWrite
span rocksdb::DBImpl::SwitchMemtable
span rocksdb::WriteThread::BlockingAwaitState
span rocksdb::WritableFileWriter::Sync
optional span rocksdb::WritableFileWriter::SyncWithoutFlush

# What it waits for.
span rocksdb::FlushJob::Run
span rocksdb::CompactionJob::Run
optional span rocksdb::GenericRateLimiter::Request
