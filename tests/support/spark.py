"""Writes small Spark event logs. Times are milliseconds from EPOCH."""

import json

EPOCH = 1_700_000_000_000


def _event(name, fields):
    return {"Event": f"SparkListener{name}", **fields}


def executor(name, cores):
    info = {"Host": "node", "Total Cores": cores}
    return _event("ExecutorAdded", {"Executor ID": name, "Executor Info": info})


def job_start(job, time, stages):
    return _event("JobStart", {"Job ID": job, "Submission Time": EPOCH + time, "Stage IDs": stages})


def job_end(job, time, result="JobSucceeded"):
    fields = {"Job ID": job, "Completion Time": EPOCH + time, "Job Result": {"Result": result}}
    return _event("JobEnd", fields)


def _stage_info(stage, start, attempt, parents):
    return {
        "Stage ID": stage,
        "Stage Attempt ID": attempt,
        "Stage Name": f"map at job.py:{stage}",
        "Parent IDs": list(parents),
        "Submission Time": EPOCH + start,
    }


def submitted(stage, start, attempt=0, parents=()):
    return _event("StageSubmitted", {"Stage Info": _stage_info(stage, start, attempt, parents)})


def completed(stage, start, end, attempt=0):
    info = {**_stage_info(stage, start, attempt, ()), "Completion Time": EPOCH + end}
    return _event("StageCompleted", {"Stage Info": info})


def task_start(number, stage, launch, on="1"):
    info = {"Task ID": number, "Executor ID": on, "Launch Time": EPOCH + launch}
    return _event("TaskStart", {"Stage ID": stage, "Task Info": info})


def task(number, stage, launch, finish, run, on="1", reason="Success", attempt=0, **extra):
    """A TaskEnd event, which has no metrics if `run` is None."""
    event = task_start(number, stage, launch, on)
    event |= _event("TaskEnd", {"Stage Attempt ID": attempt, "Task End Reason": {"Reason": reason}})
    event["Task Info"] |= {
        "Finish Time": EPOCH + finish,
        "Getting Result Time": EPOCH + extra["result"] if "result" in extra else 0,
        "Speculative": extra.get("speculative", False),
    }
    if run is not None:
        event["Task Metrics"] = {
            "Executor Deserialize Time": extra.get("deserialize", 0),
            "Executor Run Time": run,
            "Executor CPU Time": extra.get("cpu", 0) * 1_000_000,
            "Result Serialization Time": extra.get("serialize", 0),
            "Shuffle Read Metrics": {"Fetch Wait Time": extra.get("fetch", 0)},
            "Shuffle Write Metrics": {"Shuffle Write Time": extra.get("write", 0) * 1_000_000},
        }
    return event


def stage(number, start, end, tasks, attempt=0, parents=()):
    return [
        submitted(number, start, attempt, parents),
        *tasks,
        completed(number, start, end, attempt),
    ]


def log_bytes(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()


def write_log(folder, events, name="app"):
    (folder / name).write_bytes(log_bytes(events))
    return folder / name


def two_stages():
    """One job on two cores. Its second stage is held up by a task that waits for a fetch."""
    first = [
        task(0, 0, 10, 210, 90, deserialize=10, write=20, cpu=70),
        task(1, 0, 20, 420, 300, cpu=300),
    ]
    second = [
        task(2, 1, 500, 700, 100, cpu=100),
        task(3, 1, 510, 1530, 900, fetch=800, serialize=20, cpu=100),
    ]
    return [
        executor("1", 2),
        job_start(0, 0, [0, 1]),
        *stage(0, 5, 425, first),
        *stage(1, 450, 1535, second, parents=[0]),
        job_end(0, 1540),
    ]
