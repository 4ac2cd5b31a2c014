"""A file system on device-mapper devices, as under LVM. The drive beneath must be named."""

from diagnose.host import beside_flood, on_slow_drive, under_limit
from diagnose.playing import Plot, scene
from diagnose.stage import Stage


@scene
def slow_stacked_drive(stage: Stage) -> Plot:
    """The drive under two such devices takes 60 ms over each request."""
    return on_slow_drive(stage, "sync", layers=2)


@scene
def slow_stacked_drive_aio(stage: Stage) -> Plot:
    """The same under one, for libaio, which is how an OSD writes."""
    return on_slow_drive(stage, "aio", layers=1)


@scene
def flooded_stacked_drive(stage: Stage) -> Plot:
    """A neighbour floods the drive through the same device."""
    return beside_flood(stage, "sync", layers=1)


@scene
def stacked_io_limit(stage: Stage) -> Plot:
    """A cgroup may write 10 times a second to the upper device."""
    return under_limit(stage, "aio", layers=1)
