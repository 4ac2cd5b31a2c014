"""Drives tests/targets/paced.c, which serves requests of any length on demand."""

from support.programs import build_target
from support.tasks import PRIORITY

PROBES = ("--root", "serve", "--span", "rest")


class Paced:
    def __init__(self, processes):
        self.process = processes.start(*PRIORITY, build_target("paced.c"))
        self.pid = self.process.pid
        self.served = 0
        assert self.process.stdout.readline() == "ready\n"

    def serve(self, count, microseconds=300, traceparent=""):
        """Returns once they are all served."""
        print(count, microseconds, traceparent, file=self.process.stdin, flush=True)
        self.served += count
        assert self.process.stdout.readline() == f"{self.served}\n"
