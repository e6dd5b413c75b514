"""How long the command takes, at a usual size and at ten times that. Arguments name the suites; the default is all.

The suite "plain" and those of inspect give wall time. The others give CPU time, which is the same on an idle machine,
since those commands have one thread. PYFAI_PYTHON names a Python that has pyFAI.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import (BUILD, CLPROF, IDLE_DRIVER, REAL_DRIVER, Environment, heading, load, ours, peers, race, row,
                     run_once)

MILLION = 1_000_000
SCRIPTED_DRIVER = {"OCL_ICD_VENDORS": str(BUILD / "tests/libmock.so"), "MOCK_LATENCY_NS": "1"}
EXPORTS = ["json", "json --all-events", "csv", "csv --all-events", "trace", "html", "perfetto"]

OPENCV = """import cv2, numpy, sys
image = cv2.UMat(numpy.ones((64, 64), numpy.float32))
for _ in range(int(sys.argv[1])):
    total = cv2.add(cv2.Sobel(cv2.GaussianBlur(image, (5, 5), 0), cv2.CV_32F, 1, 0), image)
total.get()"""
PYFAI = """import numpy, sys
from pyFAI.integrator.azimuthal import AzimuthalIntegrator
integrator = AzimuthalIntegrator(dist=0.1, pixel1=1e-4, pixel2=1e-4, wavelength=1e-10)
for _ in range(int(sys.argv[1])):
    integrator.integrate1d(numpy.ones((64, 64), numpy.float32), 50, method=("bbox", "csr", "opencl"))"""
FFMPEG = ("ffmpeg -init_hw_device opencl=cl:0.0 -filter_hw_device cl -f lavfi -i testsrc=s=64x64 -frames {} "
          "-vf format=yuv420p,hwupload,avgblur_opencl,sobel_opencl,hwdownload,format=yuv420p -f null -")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield Path(folder)


def mixed_load(steps: int, threads: int = 2, queues: int = 4, kernels: int = 100, sites: int = 100) -> list[str]:
    return [str(BUILD / "bench/mixed_load"), *map(str, (steps, threads, queues, kernels, sites))]


def record(command: list[str], output: Path, driver: Environment = SCRIPTED_DRIVER, **variables: str) -> Path:
    """The program may end by a signal."""
    environment = {**os.environ, **driver, **ours(OUTPUT=str(output), QUIET="1").environment, **variables}
    if subprocess.run(command, env=environment).returncode > 0:
        sys.exit(f"{' '.join(command)} failed")
    return output


def cpu_seconds(*arguments: object) -> float:
    return run_once([CLPROF, *map(str, arguments)], {}).cpu


def export(kind: str, source: Path) -> list[str]:
    return ["export", "--format", *kind.split(), "-o", "out", str(source)]


def time_exports(source: Path) -> list[float]:
    return [cpu_seconds(*export(kind, source)) for kind in EXPORTS]


def row_of_pairs(title: str, usual: list[float], tenfold: list[float]) -> None:
    row(title, *(f"{small:.2f} / {large:.2f}" for small, large in zip(usual, tenfold)))


def move_profiles(folder: Path) -> Path:
    """Leaves the captures, and returns a new folder with the profiles."""
    profiles = folder.with_name(f"{folder.name}-profiles")
    profiles.mkdir()
    for profile in folder.glob("*.json"):
        shutil.move(profile, profiles)
    return profiles


def plain() -> None:
    heading("One kernel in one queue", "Command", "launches", "seconds", "peak MiB", "of the peer's timeline",
            "output MiB")
    for launches in MILLION, 10 * MILLION:
        timeline = {name: peer for name, peer in peers().items() if name == "peer timeline"}
        walls = [cost.wall for cost in race(load("plain", launches), IDLE_DRIVER, timeline, 1).values()]
        with scratch() as folder:
            capture = record(load("plain", launches), folder / "run.clprof", IDLE_DRIVER)
            cases = {"report": ["report", str(capture)], "report of the JSON": ["report", f"{folder}/run.json"],
                     "report of the last 50 ms": ["report", "--last=50ms", str(capture)],
                     **{f"export {kind}": export(kind, capture) for kind in [*EXPORTS, "perfetto --all-events"]}}
            for title, arguments in cases.items():
                cost = run_once([CLPROF, *arguments], {})
                row(title, f"{launches:,}", f"{cost.wall:.2f}", f"{cost.resident_mib:.0f}",
                    f"{cost.wall / (walls[1] - walls[0]):.3f}" if timeline else "-",
                    f"{cost.written_bytes / 2**20:.0f}")


def time_one_run(capture: Path) -> list[float]:
    profile = capture.with_suffix(".json")
    half_ns = json.loads(profile.read_text())["session"]["elapsed_ns"] // 2
    return [cpu_seconds("report", capture), cpu_seconds("report", profile),
            cpu_seconds("report", f"--last={half_ns}ns", capture), *time_exports(capture)]


def mixed() -> None:
    heading("100,000 / 1,000,000 irregular steps", "With", "report", "of the JSON", "of the last half", *EXPORTS)
    for what, usual in ("kernels", 1000), ("queues", 100), ("threads", 20), ("sites", 400):
        with scratch() as folder:
            row_of_pairs(f"{usual:,} / {10 * usual:,} {what}",
                         *(time_one_run(record(mixed_load(100_000 * scale, **{what: usual * scale}),
                                               folder / f"{scale}.clprof")) for scale in (1, 10)))


def programs() -> None:
    heading("Real programs under clprof run", "Program", "report", "of the JSON", "of the last half", *EXPORTS,
            "folded")
    cases = {"OpenCV, 2,000 / 20,000 images": [[sys.executable, "-c", OPENCV, count] for count in ("2000", "20000")],
             "ffmpeg, 500 / 5,000 frames": [FFMPEG.format(count).split() for count in (500, 5000)],
             "CLBlast, tests of AXPY / GEMV": [[f"clblast_test_{name}", "-q"] for name in ("xaxpy", "xgemv")]}
    if os.environ.get("PYFAI_PYTHON"):
        cases["pyFAI, 1,000 / 10,000 images"] = [[os.environ["PYFAI_PYTHON"], "-c", PYFAI, count]
                                                 for count in ("1000", "10000")]
    for title, commands in cases.items():
        times = []
        for command in commands:
            with scratch() as folder:
                capture = folder / "run.clprof"
                run_once([CLPROF, "run", "-o", str(capture), "--", *command],
                         {**REAL_DRIVER, "OPENCV_OPENCL_DEVICE": ":CPU:0"})
                times.append([*time_one_run(capture), cpu_seconds(*export("folded", capture))])
        row_of_pairs(title, *times)


def time_full(title: str, command: list[str], driver: Environment = SCRIPTED_DRIVER) -> None:
    with scratch() as folder:
        capture = record(command, folder / "run.clprof", driver)
        windows: list[list[str]] = [[], ["--last=2s"]]
        row(title, f"{capture.stat().st_size / 2**20:,.0f}",
            *(f"{cpu_seconds('report', *flags, capture):.2f}" for flags in windows))


def full() -> None:
    """One thread leaves a core to clprof's own. What that has not read at a kill adds to the time of the report."""
    heading("Captures of about 1 GiB", "Program", "MiB", "report", "report --last 2s")
    time_full("One kernel", load("plain", 80 * MILLION), IDLE_DRIVER)
    for kernels in 100, 3000:
        time_full(f"{kernels:,} kernels", mixed_load(25 * MILLION, threads=1, kernels=kernels))
        time_full(f"{kernels:,} kernels, killed", [*mixed_load(24 * MILLION, threads=1, kernels=kernels), "kill"])


def ranks() -> None:
    heading("100 / 1,000 ranks of 2,000 steps and 20 kernels", "Builds", "report", "of the JSON", *EXPORTS)
    for title, options in ("The same in all ranks", ""), ("Each rank's own", "-DRANK={}"):
        times = []
        for count in 100, 1000:
            with scratch() as parent:
                folder = parent / "ranks"
                folder.mkdir()
                for rank in range(count):
                    record(mixed_load(2000, threads=1, kernels=20), folder, PMIX_RANK=str(rank),
                           PMIX_NAMESPACE="bench", LOAD_OPTIONS=options.format(rank))
                profiles = move_profiles(folder)
                times.append([cpu_seconds("report", folder), cpu_seconds("report", profiles), *time_exports(folder)])
        row_of_pairs(title, *times)


def runs() -> None:
    heading("diff of runs of 20,000 steps and 100 kernels", "Runs on each side", "captures", "JSON")
    for count in 10, 100:
        with scratch() as parent:
            folder = parent / "runs"
            for run in range(count):
                record(mixed_load(20_000), folder / f"{run}.clprof")
            profiles = move_profiles(folder)
            row(count, *(f"{cpu_seconds('diff', side, side):.2f}" for side in (folder, profiles)))


def time_inspect(title: str, kernels: int, items: int, *more: list[str]) -> None:
    """Each kernel reads one buffer of floats and writes another. The first runs fill the caches of builds."""
    with scratch() as folder:
        (folder / "k.cl").write_text("".join(
            f"kernel void k{number}(global float *out, global const float *in)\n"
            f"{{ out[get_global_id(0)] = in[get_global_id(0)] * {number}.5f + 1; }}\n" for number in range(kernels)))
        program = [str(BUILD / "bench/launch"), str(folder / "k.cl"), ",".join(f"k{n}" for n in range(kernels)), "",
                   "3", str(items), "auto", f"zeros:{items}", f"floats:{items}"]
        variants = [[CLPROF, "inspect", *flags, "--", *program] for flags in (["--trial-time=0"], *more)]
        row(title, *(f"{min(run_once(command, REAL_DRIVER).wall for _ in range(2)):.1f}"
                     for command in (program, *variants)))


def buffers() -> None:
    heading("inspect of one kernel", "Buffers", "the program alone", "without trials", "with them")
    for mib in 100, 1024:
        time_inspect(f"{mib:,} MiB", 1, mib * 2**20 // 8, [])


def kernels() -> None:
    heading("inspect without trials", "Kernels", "the program alone", "the top three", "ten of them")
    for count in 50, 500:
        time_inspect(str(count), count, 65536, ["--trial-time=0", "--kernel=k1?"])


SUITES = {suite.__name__: suite for suite in (plain, mixed, programs, full, ranks, runs, buffers, kernels)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SUITES):
        sys.exit(f"usage: commands.py [{'|'.join(SUITES)}]...")
    for suite_name in sys.argv[1:] or SUITES:
        SUITES[suite_name]()
