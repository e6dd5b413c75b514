"""Runs commands side by side and measures what each adds to a bare run."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
LIBRARY = str(BUILD / "libclprof.so")
CLPROF = str(BUILD / "clprof")
IDLE_DRIVER = {"OCL_ICD_VENDORS": str(BUILD / "bench/libidle.so")}
REAL_DRIVER = {"OCL_ICD_VENDORS": os.environ.get("TEST_DRIVER", "libpocl.so.2")}
REPEATS = int(os.environ.get("REPEATS", "7"))

Environment = dict[str, str]


@dataclass
class Cost:
    wall: float
    cpu: float
    resident_mib: float
    written_bytes: int
    output: str = ""
    walls: list[float] = field(default_factory=list)


@dataclass
class Contender:
    environment: Environment = field(default_factory=dict)
    command: list[str] | None = None


def ours(**options: str) -> Contender:
    return Contender({"LD_PRELOAD": LIBRARY, **{f"CLPROF_{name}": value for name, value in options.items()}})


def system_loader() -> str:
    listing = subprocess.run(["ldd", str(BUILD / "bench/load")], capture_output=True, text=True, check=True).stdout
    return next(line.split()[2] for line in listing.splitlines() if "libOpenCL" in line)


def peers() -> dict[str, Contender]:
    """The Intercept Layer in its three modes, if PEER_LIB names its library."""
    if not os.environ.get("PEER_LIB"):
        return {}
    device = {"LD_PRELOAD": os.environ["PEER_LIB"], "CLI_OpenCLFileName": system_loader(), "CLI_DumpDir": ".",
              "CLI_DevicePerformanceTiming": "1"}
    summary = {**device, "CLI_HostPerformanceTiming": "1"}
    timeline = {**summary, "CLI_ChromePerformanceTiming": "1", "CLI_ChromeCallLogging": "1"}
    return {"peer device": Contender(device), "peer summary": Contender(summary), "peer timeline": Contender(timeline)}


def run_once(command: list[str], environment: Environment, folder: str | None = None) -> Cost:
    """Times a whole process, exit included, in `folder` or an empty one."""
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, env={**os.environ, **environment}, cwd=folder or scratch, stdout=output,
                                   stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed with {environment}")
        written = sum(path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file())
        output.seek(0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, written, output.read(4096))


def race(command: list[str], base: Environment, contenders: dict[str, Contender],
         repeats: int = REPEATS) -> dict[str, Cost]:
    """The median cost of each contender and of "bare", in rotating order so that all meet the same machine."""
    everyone = {"bare": Contender(), **contenders}
    run_once(command, base)
    runs: dict[str, list[Cost]] = {name: [] for name in everyone}
    names = list(everyone)
    for turn in range(repeats):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            runs[name].append(run_once(everyone[name].command or command, {**base, **everyone[name].environment}))
    return {name: Cost(statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs),
                       max(cost.resident_mib for cost in costs), costs[-1].written_bytes, costs[-1].output,
                       [cost.wall for cost in costs])
            for name, costs in runs.items()}


def paired(costs: dict[str, Cost], name: str) -> tuple[float, float, float]:
    """The median of what each run added to the bare run beside it, and its 95% interval from the order statistics."""
    added = sorted(own - bare for own, bare in zip(costs[name].walls, costs["bare"].walls))
    outside = max(int(len(added) / 2 - 0.98 * len(added) ** 0.5), 1) - 1
    return statistics.median(added), added[outside], added[-1 - outside]


def load(pattern: str, steps: int, threads: int = 1, width: int = 1) -> list[str]:
    return [str(BUILD / "bench/load"), pattern, str(steps), str(threads), str(width)]


def row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row("---", *["--:"] * (len(columns) - 1))
