"""Exercises clprof.py. With an argument, it expects to run without the profiler."""

import sys
import threading

import clprof

present = len(sys.argv) == 1


@clprof.scope("solve")
def solve(value):
    return value + 1


@clprof.profiled
def helper():
    raise KeyError


with clprof.scope("before the reset"):
    pass
clprof.reset()
for step in range(3):
    with clprof.scope("step"):
        assert solve(step) == step + 1
        try:
            helper()
        except KeyError:
            pass

clprof.disable()
assert not clprof.is_enabled()
with clprof.scope("step"):
    pass
clprof.enable()
assert clprof.is_enabled() == present and (clprof.elapsed_ns() > 0) == present

timer = clprof.Timer("handed over \N{SNOWMAN}")
stopper = threading.Thread(target=timer.stop)
stopper.start()
stopper.join()
assert timer.stop() == 0

with clprof.Session("batch", correlation_id="b-1", output="batch.json") as batch:
    batch.record_event("loaded", 500)
process = clprof.process_session()

if present:
    assert process.stats("step")["count"] == 3 and process.stats("absent") is None
    assert process.operations() == ["handed over \N{SNOWMAN}", "helper", "loaded", "solve", "step"]
    assert batch.stats("loaded")["total"] == 500 and batch.stats("loaded")["stddev"] is None
    assert [event["name"] for event in batch.events()] == ["loaded"]
    assert batch.info()["finalized"] and "completed" in str(batch) and "Wall time" in batch.summary()
    assert batch.configuration()["output"] == "batch.json" and batch.report()["session"]["name"] == "batch"
    for refused in batch.complete, lambda: batch.record_event("late", 1), lambda: clprof.Session("x", speed=1):
        try:
            refused()
        except clprof.Error:
            continue
        raise AssertionError(refused)
else:
    assert process.stats("step") is None and process.operations() == [] and batch.report() == {}
