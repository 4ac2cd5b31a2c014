"""Every scene, by name."""

from diagnose import ceph, postgres, redis, rocksdb  # noqa: F401 (they register their scenes)
from diagnose.scoring import SCENES

__all__ = ["SCENES"]
