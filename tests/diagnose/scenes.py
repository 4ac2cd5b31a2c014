"""Every scene, by name."""

from diagnose import (  # noqa: F401 (they register scenes)
    ceph,
    ceph_services,
    ceph_states,
    postgres,
    programs,
    redis,
    rocksdb,
)
from diagnose.playing import SCENES

__all__ = ["SCENES"]
