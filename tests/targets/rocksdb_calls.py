"""Makes each kind of RocksDB call a known number of times, once it has read a line."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p

rocksdb, folder = ctypes.CDLL(sys.argv[1]), sys.argv[2].encode()
error = c_char_p()


def call(name, *arguments):
    function = getattr(rocksdb, f"rocksdb_{name}")
    function.restype = c_void_p
    result = c_void_p(function(*arguments))
    assert not error.value, error.value
    return result


def sized(text):
    return text, c_size_t(len(text))


def get(database):
    assert call("get", database, reading, *sized(b"z"), byref(c_size_t()), byref(error))


def multi_get(database):
    keys, sizes = (c_char_p * 2)(b"z", b"y"), (c_size_t * 2)(1, 1)
    values, lengths, errors = (c_void_p * 2)(), (c_size_t * 2)(), (c_char_p * 2)()
    call("multi_get", database, reading, c_size_t(2), keys, sizes, values, lengths, errors)
    assert values[0] and not values[1]


def batched_multi_get(database, family):
    keys, sizes = (c_char_p * 2)(b"y", b"z"), (c_size_t * 2)(1, 1)
    values, errors = (c_void_p * 2)(), (c_char_p * 2)()
    arguments = (c_size_t(2), keys, sizes, values, errors, True)
    call("batched_multi_get_cf", database, reading, family, *arguments)
    assert values[1] and not values[0]


options, reading, writing = (call(f"{kind}options_create") for kind in ("", "read", "write"))
call("options_set_create_if_missing", options, True)
call("options_set_write_buffer_size", options, c_size_t(1 << 30))
database = call("open", options, folder, byref(error))
call("put", database, writing, *sized(b"z"), *sized(b"1"), byref(error))
read_only = call("open_for_read_only", options, folder, False, byref(error))
family = call("create_column_family", database, options, b"other", byref(error))
call("put_cf", database, writing, family, *sized(b"z"), *sized(b"1"), byref(error))
batch = call("writebatch_create")
for number in range(1_000_000):
    rocksdb.rocksdb_writebatch_delete(batch, *sized(b"%08d" % number))
call("write", database, writing, batch, byref(error))
iterator = call("create_iterator", database, reading)

print(flush=True), input()
for _ in range(3):
    get(database)
    get(read_only)
    multi_get(database)
    batched_multi_get(database, family)
    call("iter_seek", iterator, *sized(b"y"))
    call("put", database, writing, *sized(b"zz"), *sized(b"1"), byref(error))
call("iter_seek_to_first", iterator)
print(flush=True), input()
