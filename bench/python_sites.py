"""Measures what Python call sites add to a pyopencl launch. Usage: python_sites.py build/libclprof.so

It profiles itself, and turns the library's Python sites off and on between short batches, so that both sides see the
same machine. The switch is a private variable, so the library must not be stripped.
"""

import ctypes
import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

PAIRS = 400
BATCH = 100


def find_switch(library: Path) -> ctypes.c_bool:
    symbols = subprocess.check_output(["nm", library], text=True, env={"PATH": os.environ["PATH"]}).splitlines()
    offset = next(line.split()[0] for line in symbols if line.endswith(" python_is_found"))
    mappings = Path("/proc/self/maps").read_text().splitlines()
    base = next(line.partition("-")[0] for line in mappings if line.endswith(str(library)))
    return ctypes.c_bool.from_address(int(base, 16) + int(offset, 16))


def time_batch(queue: cl.CommandQueue, launch: Callable[[], object]) -> float:
    """The nanoseconds of one launch. The device is held back meanwhile, so that only the host's cost is timed."""
    gate = cl.UserEvent(queue.context)
    cl.enqueue_barrier(queue, wait_for=[gate])
    start_ns = time.thread_time_ns()
    for _ in range(BATCH):
        launch()
    elapsed_ns = time.thread_time_ns() - start_ns
    gate.set_status(cl.command_execution_status.COMPLETE)
    queue.finish()
    return elapsed_ns / BATCH


def compare(queue: cl.CommandQueue, switch: ctypes.c_bool, launch: Callable[[], object]) -> tuple[float, float]:
    """What a launch takes without Python's sites, and what they add."""
    times_ns: dict[bool, list[float]] = {False: [], True: []}
    for batch in range(2 * PAIRS):
        switch.value = batch % 4 in (0, 3)
        times_ns[switch.value].append(time_batch(queue, launch))
    return statistics.median(times_ns[False]), statistics.median(
        on - off for on, off in zip(times_ns[True], times_ns[False]))


def make_sites(call: Callable[[], object], sites: int, per_function: int, depth: int) -> Callable[[], object]:
    """Each call of the result launches from the next of so many lines, through `depth` functions of a library."""
    library = "".join(f"def level{i}(): level{i + 1}()\n" for i in range(depth))
    names: dict[str, Any] = {f"level{depth}": call}
    exec(compile(library, f"/site-packages/deep{depth}.py", "exec"), names)
    own = "".join(f"def part{i}():\n" + " yield level0()\n" * per_function for i in range(sites // per_function))
    exec(compile(own, f"/own/{sites}-{per_function}-{depth}.py", "exec"), names)
    parts = itertools.cycle(names[f"part{i}"] for i in range(sites // per_function))
    return itertools.chain.from_iterable(part() for part in parts).__next__


def measure_wide(queue: cl.CommandQueue, switch: ctypes.c_bool, call: Callable[[], object]) -> None:
    print("sites  in a function  library frames  other threads   launch  added  added at the first call")
    done = threading.Event()
    cases = [(200, 10, 1, 0), (2000, 10, 1, 0), (200, 200, 1, 0), (2000, 2000, 1, 0), (100, 10, 20, 0),
             (100, 10, 200, 0), (100, 10, 2, 20), (100, 10, 3, 200)]
    for sites, per_function, depth, threads in cases:
        while threading.active_count() <= threads:
            threading.Thread(target=done.wait).start()
        launch = make_sites(call, sites, per_function, depth)
        first_ns = {}
        for switch.value in False, False, True:
            first_ns[switch.value] = statistics.mean(time_batch(queue, launch) for _ in range(sites // BATCH))
        without_ns, added_ns = compare(queue, switch, launch)
        print(f"{sites:5} {per_function:14} {depth:15} {threads:14} {without_ns:5.0f} ns {added_ns:4.0f} ns "
              f"{first_ns[True] - first_ns[False]:8.0f} ns")
    done.set()


def measure(library: Path) -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    kernel = cl.Program(queue.context, "kernel void touch(global float *x) { x[0] += 1; }").build().touch
    x = cla.to_device(queue, np.zeros(64, np.float32))
    switch = find_switch(library)
    assert switch.value, "the library does not know this Python"
    launches: dict[str, Callable[[], object]] = {"kernel(...)": lambda: kernel(queue, (64,), None, x.data),
                                                 "x * 2": lambda: x * 2}
    for name, launch in launches.items():
        without_ns, added_ns = compare(queue, switch, launch)
        print(f"{name:12} {without_ns:6.0f} ns, and {added_ns:.0f} ns ({added_ns / without_ns:.1%}) for Python sites")
    measure_wide(queue, switch, functools.partial(kernel, queue, (64,), None, x.data))


def main() -> None:
    library = Path(sys.argv[1]).resolve()
    if os.environ.get("LD_PRELOAD") == str(library):
        measure(library)
        return
    with tempfile.TemporaryDirectory() as folder:
        settings = {"LD_PRELOAD": str(library), "CLPROF_OUTPUT": f"{folder}/run.json", "CLPROF_QUIET": "1"}
        subprocess.run([sys.executable, *sys.argv], env={**os.environ, **settings}, check=True)


if __name__ == "__main__":
    main()
