"""Measures how exact the sampling of stacks is, and what it costs. Usage: sampling.py [shares] [cost] [programs]

CASES, a regular expression, picks among the rows of "cost".
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, fields
from pathlib import Path

from harness import (BUILD, CLPROF, IDLE_DRIVER, REAL_DRIVER, REPEATS, ROOT, Contender, heading, load, paired, race,
                     row, run_once)

PARTS = BUILD / "tests"
MOCK_DRIVER = {"OCL_ICD_VENDORS": str(PARTS / "libmock.so")}
SHARES_IN_PYTHON = [sys.executable, str(ROOT / "tests/sampling/shares.py")]


def under_clprof(command: list[str], *options: str) -> list[str]:
    return [str(PARTS / "confine"), CLPROF, "run", "-q", "-o", "run.json", *options, "--", *command]


def shares() -> None:
    heading("Shares of idle time", "Program", "Driver", "Function", "True", "Sampled")
    programs = {"C": [str(PARTS / "shares")], "C++": [str(PARTS / "shares++")], "Python": SHARES_IN_PYTHON}
    for driver, environment, steps in ("mock", MOCK_DRIVER, ["2000", "1e5"]), ("real", REAL_DRIVER, ["200", "1e6"]):
        for language, command in programs.items():
            with tempfile.TemporaryDirectory() as folder:
                truth = json.loads(run_once(under_clprof(command + steps), environment, folder).output)
                profile = json.loads(Path(folder, "run.json").read_text())
            idle_ns = profile["devices"][0]["idle_ns"]["host_code"]
            for name, true_ns in truth.items():
                sampled_ns = max(found["idle_ns"] for found in profile["host_functions"] if found["function"] == name)
                row(language, driver, name, f"{true_ns / idle_ns:.1%}", f"{sampled_ns / idle_ns:.1%}")


@dataclass
class Load:
    held_up: float  # the share of its time that the busy loop lost
    counted: float  # of the time in the functions named "measured_*", the share that samples account for
    samples: float
    sampler_ms: float
    exit_ms: float  # from the end of the program's work to the end of the command


def run_load(command: list[str], *options: str) -> Load:
    """The program prints the share that it was held up, the true time of those functions, and when it ended."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, subprocess.Popen(
            under_clprof(command, *options), env={**os.environ, **IDLE_DRIVER}, cwd=folder,
            stdout=subprocess.PIPE) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        ended_ns, command_cpu_ns = time.monotonic_ns(), time.clock_gettime_ns(cpu_clock_of(process.pid))
        held_up, measured_ns, end_ns = map(float, process.communicate()[0].split())
        profile = json.loads(Path(folder, "run.json").read_text())
    counted_ns = sum(found["total_ns"] for found in profile["host_functions"]
                     if found["function"].startswith("measured_"))
    return Load(held_up, counted_ns / measured_ns, profile["sampling"]["samples"] or 0, command_cpu_ns / 1e6,
                (ended_ns - end_ns) / 1e6)


def median_of(runs: list[Load]) -> Load:
    return Load(*(statistics.median(getattr(run, field.name) for run in runs) for field in fields(Load)))


def cpu_clock_of(pid: int) -> int:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return clock.value


def cost() -> None:
    heading("What sampling adds to a second", "Program", "Calls deep", "Other threads", "Time lost", "Sampler's CPU ms",
            "Samples", "Time counted", "Exit ms", "without sampling")
    in_c, in_python = [str(BUILD / "bench/sampled_load")], [sys.executable, str(ROOT / "bench/sampled_load.py")]
    cases = [("C", in_c, depth, 0, "wait") for depth in (30, 300, 3000)]
    cases += [(f"C, others {kind}", in_c, depth, threads, kind)
              for kind in ("wait", "compute", "nap") for depth, threads in ((30, 20), (30, 200), (300, 200))]
    cases += [(f"Python, {sites:,} sites", in_python, depth, threads, str(sites)) for depth, threads, sites in
              ((30, 0, 500), (30, 0, 5000), (300, 0, 500), (30, 20, 500), (30, 200, 500), (300, 200, 500))]
    for name, program, depth, threads, last in cases:
        if not re.search(os.environ.get("CASES", ""), f"{name} {depth} {threads}"):
            continue
        command = [*program, str(depth), str(threads), last]
        pairs = [(run_load(command), run_load(command, "--stack-rate=0")) for _ in range(REPEATS)]
        on, off = median_of([pair[0] for pair in pairs]), median_of([pair[1] for pair in pairs])
        row(name, depth, threads, f"{on.held_up - off.held_up:.1%}", f"{on.sampler_ms - off.sampler_ms:.0f}",
            f"{on.samples:.0f}", f"{on.counted:.0%}", f"{on.exit_ms:.1f}", f"{off.exit_ms:.1f}")


def programs() -> None:
    heading("Whole runs under clprof run", "Program", "Without sampling", "Added", "95% interval")
    cases = [("10 launches, idle driver", load("plain", 10), IDLE_DRIVER, 15),
             ("10 launches, real driver", load("plain", 10), REAL_DRIVER, 5),
             ("conjugate_gradient.py", [sys.executable, str(ROOT / "examples/conjugate_gradient.py")], REAL_DRIVER, 1)]
    for name, command, environment, factor in cases:
        costs = race(under_clprof(command, "--stack-rate=0"), environment,
                     {"sampled": Contender(command=under_clprof(command))}, REPEATS * factor)
        added, low, high = paired(costs, "sampled")
        row(name, f"{costs['bare'].wall * 1e3:.1f} ms", f"{added * 1e3:.2f} ms", f"{low * 1e3:.2f} to {high * 1e3:.2f}")


if __name__ == "__main__":
    for suite in shares, cost, programs:
        if suite.__name__ in sys.argv[1:] or not sys.argv[1:]:
            suite()
