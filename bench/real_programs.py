"""What "clprof run" adds to real programs, in two ways that can each tell 1%. It is the suite "real" of overhead.py.

Two runs of one program, one after the other, differ by several percent. So the first way runs them at the same time,
and the second adds up clprof's own CPU time within one run. PROGRAMS, a regular expression, picks some. Those
that are not installed are left out.
"""

from __future__ import annotations

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, CLPROF, REAL_DRIVER, REPEATS, Cost, heading, load, paired, row, run_once

ENVIRONMENT = {**REAL_DRIVER, "OPENCV_OPENCL_DEVICE": ":CPU:0"}
CPUS = sorted(os.sched_getaffinity(0))
PERF_INTERVAL_MS, LONG_SCALE = 0.25, 5
PHASES = "the command", "in the program's threads", "at its exit", "library's threads", "sampler"

OPENCV = """
import cv2, numpy
image, blurred = cv2.UMat(numpy.ones((256, 256), numpy.float32)), cv2.UMat()
for _ in range(4000 * SCALE):
    blurred = cv2.GaussianBlur(image, (5, 5), 0, blurred)
blurred.get()
"""
PYFAI = """
import numpy, pyFAI
integrator = pyFAI.load({"detector": "Pilatus300k", "dist": 0.1, "wavelength": 1e-10})
image = numpy.random.default_rng(1).poisson(100, integrator.detector.shape).astype("i4")
for _ in range(200 * SCALE):
    assert integrator.integrate1d(image, 1000, method=("bbox", "csr", "opencl")).method.impl == "OpenCL"
"""
FFMPEG = ("ffmpeg -v error -init_hw_device opencl=d:0.0 -filter_hw_device d -f lavfi -i testsrc2=s=640x360:r=30:d={} "
          "-vf format=yuv420p,hwupload,unsharp_opencl,hwdownload,format=yuv420p -f null -")
CLBLAST = """
import numpy, pyopencl
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
buffers = [pyopencl.Buffer(queue.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.ones(1 << 16, "f4"))
           for _ in "abc"]
n, handle, multiply = c_size_t(256), c_void_p(queue.int_ptr), CDLL("libclblast.so.1").CLBlastSgemm
a, b, c = [(c_void_p(buffer.int_ptr), c_size_t(0), n) for buffer in buffers]
for _ in range(300 * SCALE):
    assert not multiply(101, 111, 111, n, n, n, c_float(1), *a, *b, c_float(0), *c, byref(handle), None)
    queue.finish()
"""


def programs(scale: int) -> dict[str, list[str]]:
    """pyFAI is not among the packages that the tests install, so PYFAI_PYTHON names a Python that has it."""
    def script(text: str, python: str = sys.executable) -> list[str]:
        return [python, "-c", f"SCALE = {scale}{text}"]

    known = {"Kernels of 100 us": load("long_kernels", 12_000 * scale, 1, 3000), "OpenCV": script(OPENCV),
             "FFmpeg": FFMPEG.format(5 * scale).split(), "CLBlast": script(CLBLAST),
             "pyFAI": script(PYFAI, os.environ.get("PYFAI_PYTHON", ""))}
    return {name: command for name, command in known.items()
            if re.search(os.environ.get("PROGRAMS", ""), name) and shutil.which(command[0])}


def profiled(command: list[str]) -> list[str]:
    return [CLPROF, "run", "--", *command]


def run_on(cpus: list[int], command: list[str]) -> float:
    threads = {"POCL_MAX_PTHREAD_COUNT": str(len(cpus)), "POCL_CPU_MAX_CU_COUNT": str(len(cpus))}
    return run_once(["taskset", "-c", ",".join(map(str, cpus)), *command], {**ENVIRONMENT, **threads}).wall


def side_by_side(name: str, command: list[str]) -> None:
    """Each run has half of the CPUs, and they change places for each pair."""
    half = len(CPUS) // 2
    places = [CPUS[:half], CPUS[half:2 * half]]
    run_on(places[0], command)
    with ThreadPoolExecutor(2) as pool:
        pairs = [list(pool.map(run_on, places[::(-1) ** turn], (command, profiled(command))))
                 for turn in range(2 * REPEATS)]
    bare, own = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    added, low, high = paired({"bare": Cost(0, 0, 0, 0, walls=bare), "clprof": Cost(0, 0, 0, 0, walls=own)}, "clprof")
    wall = statistics.median(bare)
    row(name, f"{wall:.2f}", f"{added / wall:.1%}", f"{low / wall:.1%} to {high / wall:.1%}")


def time_phases(command: list[str]) -> Counter[str]:
    """How many of perf's intervals each of PHASES took, and the whole "run"."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        run_once(["perf", "record", "-q", "-N", "-g", "-e", "cpu-clock", "-c", str(int(PERF_INTERVAL_MS * 1e6)),
                  *profiled(command)], ENVIRONMENT, folder)
        listing = subprocess.check_output(["perf", "script", "-F", "comm,pid,time,ip,dso"], cwd=folder, text=True,
                                          errors="replace")
    samples = re.findall(r"^(\S.*?) +(\d+) +([\d.]+): *\n((?:\t.*\n)*)", listing, re.MULTILINE)
    # What the kernel and the C library do counts for the code that called them, where the stack shows it.
    callers = [next((line for line in stack.splitlines() if not re.search(r"kernel|/libc\.so|vdso", line)), "")
               for *_, stack in samples]
    exit_s = max(float(time_s) for (thread, pid, time_s, stack), caller in zip(samples, callers)
                 if pid != samples[0][1] and not thread.startswith("clprof") and caller and stack.startswith(caller)
                 and not re.search("libclprof|ld-linux", caller))
    counts: Counter[str] = Counter(run=round((float(samples[-1][2]) - float(samples[0][2])) * 1e3 / PERF_INTERVAL_MS))
    for (thread, pid, time_s, _), caller in zip(samples, callers):
        if thread == "sampler":
            counts["sampler"] += 1
        elif pid == samples[0][1] or thread == "(witness)":
            counts["the command"] += 1
        elif thread.startswith("clprof"):
            counts["at its exit" if float(time_s) > exit_s else "library's threads"] += 1
        elif "libclprof" in caller:
            counts["in the program's threads"] += 1
    return counts


def by_phase(name: str, command: list[str]) -> None:
    counts = time_phases(command)
    run_ms, *phases_ms = (counts[part] * PERF_INTERVAL_MS for part in ("run", *PHASES))
    in_the_way_ms, beside_ms = sum(phases_ms[:3]), sum(phases_ms[3:])
    row(name, f"{run_ms / 1e3:.2f}", *(f"{time_ms:.1f}" for time_ms in phases_ms), f"{in_the_way_ms / run_ms:.1%}",
        f"{(in_the_way_ms + beside_ms / len(CPUS)) / run_ms:.1%}")


def real() -> None:
    chosen = programs(1)
    for command in chosen.values():
        run_once(command, ENVIRONMENT)
    if shutil.which("perf"):
        heading("clprof's CPU time within a run, in ms", "Program", "run s", *PHASES, "share with a core to spare",
                "with none")
        for name, command in chosen.items():
            by_phase(name, command)
            by_phase(name, programs(LONG_SCALE)[name])
    else:
        print("The phases are skipped, since there is no perf")
    if len(CPUS) > 1 and REPEATS:
        heading("Bare and under clprof run at once, each on half of the CPUs", "Program", "bare s", "clprof adds",
                "its 95% interval")
        for name, command in chosen.items():
            side_by_side(name, command)
