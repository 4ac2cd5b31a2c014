"""Every scene, by name."""

from diagnose import ceph, postgres, programs, redis, rocksdb  # noqa: F401 (they register scenes)
from diagnose.playing import SCENES

__all__ = ["SCENES"]
