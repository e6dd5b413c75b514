"""sampled_load.py DEPTH THREADS SITES: like sampled_load.c with "nap". Each level is a function of its own, and the
main thread first launches a kernel from each of SITES lines."""

import random
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/sampling"))
import shares  # noqa: E402

SHORTEST_GAP_NS, LONGEST_GAP_NS, RUN_NS = 1000, 2_000_000, 10**9

depth, threads, sites = map(int, sys.argv[1:])
queue, kernel = shares.open_device(1000)
source = "".join(f"def level{i}(leaf): return level{i + 1}(leaf)\n" for i in range(depth))
source += f"def level{depth}(leaf): return leaf()\n"
source += "".join(f"def site{i}():\n" + " launch(queue, kernel, 1, None, size, None, 0, None, None)\n" * 10
                  for i in range(sites // 10))
size = shares.ctypes.byref(shares.Size(1))
made: dict[str, Any] = {"launch": shares.cl.clEnqueueNDRangeKernel, "queue": queue, "kernel": kernel, "size": size}
exec(compile(source, "/made/by/sampled_load.py", "exec"), made)
descend: Callable[[Callable[[], object]], Any] = made["level0"]
measured_ns: list[int] = []


def measured_loop() -> float:
    """It measures on this thread's CPU time, since the others take turns with it."""
    looped_ns = held_up_ns = 0
    before_ns = time.thread_time_ns()
    while time.monotonic_ns() < end_ns:
        after_ns = time.thread_time_ns()
        looped_ns += after_ns - before_ns
        held_up_ns += after_ns - before_ns if SHORTEST_GAP_NS < after_ns - before_ns < LONGEST_GAP_NS else 0
        before_ns = after_ns
    return held_up_ns / looped_ns


def measured_nap() -> None:
    shares.cl.clFlush(queue)
    time.sleep(random.random() / 5)


def run_other() -> None:
    began_ns = time.monotonic_ns()
    while time.monotonic_ns() < end_ns:
        descend(measured_nap)
    measured_ns.append(time.monotonic_ns() - began_ns)


for i in range(sites // 10):
    descend(made[f"site{i}"])
shares.cl.clFinish(queue)
end_ns = time.monotonic_ns() + RUN_NS
others = [threading.Thread(target=run_other) for _ in range(threads)]
for other in others:
    other.start()
began_ns = time.monotonic_ns()
held_up = descend(measured_loop)
measured_ns.append(time.monotonic_ns() - began_ns)
for other in others:
    other.join()
print(held_up, sum(measured_ns), time.monotonic_ns())
