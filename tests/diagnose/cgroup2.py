"""What only version 2 of cgroups does."""

from diagnose import cgroups
from diagnose.host import IN_CGROUP, daemon, plot
from diagnose.playing import Plot, scene
from diagnose.stage import Stage


@scene
def memory_high(stage: Stage) -> Plot:
    """Requests use memory that can't be reclaimed, and go 2 MB past `memory.high`."""
    pid = daemon(stage, "grow", 3, inside=cgroups.from_birth(stage))
    details = {"reason": "reclaim", "shows": (IN_CGROUP,), "others": [pid]}
    return plot(pid, cgroups.memory_high(pid, room_megabytes=62), ("memory",), **details)
