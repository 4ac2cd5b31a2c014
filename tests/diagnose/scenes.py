"""Every scene, by name."""

from diagnose import (  # noqa: F401 (they register scenes)
    ceph,
    ceph_services,
    ceph_states,
    cgroup2,
    etcd,
    host,
    mysql,
    postgres,
    programs,
    proxy,
    redis,
    remote,
    rocksdb,
    stacked,
)
from diagnose.playing import SCENES

__all__ = ["SCENES"]
