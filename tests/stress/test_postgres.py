"""Tracers that are killed at every stage of their life, on a database under load."""

import random
import subprocess
import time

from diagnose.postgres import Postgres
from diagnose.stage import Stage
from support.jaeger import eventually
from support.programs import WAITSPAN
from support.stress import changed_code, sized

BOOKS_BALANCE = """SELECT count(DISTINCT total) FROM (VALUES
    ((SELECT sum(abalance) FROM pgbench_accounts)), ((SELECT sum(tbalance) FROM pgbench_tellers)),
    ((SELECT sum(bbalance) FROM pgbench_branches)), ((SELECT sum(delta) FROM pgbench_history))
) AS totals (total)"""
CLIENTS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' ORDER BY pid"


def test_postgres_outlives_every_killed_tracer(trace, processes):
    chance, attaching = random.Random(1), 0
    with Stage(None, None) as stage:
        postgres = Postgres(stage)
        load = postgres.bench("--client", 4, "--rate", 200, "--time", 86400)
        eventually(lambda: len(postgres.query(CLIENTS).split()) == 4)
        backends = postgres.query(CLIENTS).split()

        for cycle in range(sized(6, 200)):
            if cycle % 2:
                # Somewhere between starting and being attached.
                command = [WAITSPAN, "trace", "-p", postgres.pid]
                tracer = processes.start(*command, stderr=subprocess.DEVNULL)
                time.sleep(chance.uniform(0, attaching))
            else:
                started = time.monotonic()
                tracer = trace("-p", postgres.pid).process
                attaching = time.monotonic() - started
                assert cycle or changed_code(backends[0]) != []
                time.sleep(chance.uniform(0, 0.2))
            tracer.kill()
            tracer.communicate()

        for pid in [postgres.pid, *backends]:
            eventually(lambda pid=pid: changed_code(pid) == [])
        done = int(postgres.query("SELECT count(*) FROM pgbench_history"))
        eventually(lambda: int(postgres.query("SELECT count(*) FROM pgbench_history")) > done)
        assert load.poll() is None and postgres.query(CLIENTS).split() == backends
        assert postgres.query(BOOKS_BALANCE) == "1"
        print(done, "transactions")
