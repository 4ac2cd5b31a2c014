"""What is true of the threads of targets/capture/locks.c once it has said "blocked"."""

NOBODY = ("none", None)
HOLDERS = {
    "on_mutex": ("mutex", "holder"),
    "on_recursive": ("mutex", "holder"),
    "on_adaptive": ("mutex", "holder"),
    "on_shared": ("mutex", "child"),
    "on_robust": ("mutex", "holder"),
    "on_pi": ("pi_futex", "holder"),
    "on_itself": ("mutex", "on_itself"),
    "reader": ("rwlock", "holder"),
    "writer": ("rwlock", "holder"),
    "joiner": ("join", "holder"),
    "on_flock": ("file", "owns_flock"),
    "behind_flock": ("file", "owns_flock"),
    "on_byte_1": ("file", "owns_1"),
    "on_byte_5": ("file", "owns_5"),
    "on_orphan": ("mutex", None),
    "on_readers": NOBODY,
    "on_condition": NOBODY,
    "on_bare_futex": ("mutex", None),
    "holder": NOBODY,
}


def last_holders(events):
    """By a thread's name: the lock and the holder's name in its last open wait."""
    return {
        wait.thread: (wait.lock, wait.lock_holder and wait.lock_holder.name)
        for wait in events.of("open_wait")
    }
