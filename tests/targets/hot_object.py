"""hot_object.py CONF POOL BURST: sends bursts of writes to one object, each followed by a read."""

import sys
import time

import rados

conf, pool, burst = sys.argv[1:]
with rados.Rados(conffile=conf) as cluster, cluster.open_ioctx(pool) as objects:
    objects.write_full("hot", bytes(4096))
    print("ready", flush=True)
    while True:
        pending = []
        for _ in range(int(burst)):
            pending.append(objects.aio_write("hot", bytes(4096)))
            pending.append(objects.aio_read("hot", 4096, 0, lambda *_: None))
        for op in pending:
            op.wait_for_complete()
        time.sleep(0.2)
