"""Compares each finding's estimated saving with what its fix saves, on a real driver. Arguments pick findings."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import BUILD, REAL_DRIVER, Contender, Environment, heading, ours, race, row, run_once

ABSENT = 99
FLAWS = str(BUILD / "bench/flaws")
BROKEN_DRIVER = {"OCL_ICD_VENDORS": str(BUILD / "tests/libmock.so"), "MOCK_FAULT": "identical"}


def findings(command: list[str], driver: Environment) -> list[Any]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        run_once(command, {**driver, **ours(OUTPUT="run.json").environment}, folder)
        return list(json.loads(Path(folder, "run.json").read_text())["findings"])


def try_finding(name: str) -> bool:
    flawed, fixed = [FLAWS, name, "flawed"], [FLAWS, name, "fixed"]
    costs = race(flawed, REAL_DRIVER, {"fixed": Contender(command=fixed)}, 5)
    saved_ms = (costs["bare"].wall - costs["fixed"].wall) * 1e3
    runs = [findings(flawed, BROKEN_DRIVER if name == "unreliable_timing" else REAL_DRIVER) for _ in range(3)]
    rankings = [[finding["id"] for finding in run] for run in runs]
    rank = max(ids.index(name) + 1 if name in ids else ABSENT for ids in rankings)
    estimates = [finding["estimated_saving_ns"] for run in runs for finding in run if finding["id"] == name]
    gone = all(finding["id"] != name for finding in findings(fixed, REAL_DRIVER))
    estimated_ms = statistics.median(estimates) / 1e6 if any(estimates) else None
    figures = ["-"] * 4
    if estimated_ms:
        figures = [f"{ms:.0f}" for ms in (costs["bare"].wall * 1e3, estimated_ms, saved_ms)]
        figures.append(f"{estimated_ms / saved_ms:.2f}")
    row(f"`{name}`", "absent" if rank == ABSENT else rank, "absent" if gone else "PRESENT", *figures)
    return rank <= 2 and gone and (not estimated_ms or saved_ms / 2 <= estimated_ms <= saved_ms * 2)


if __name__ == "__main__":
    heading("Findings", "Finding", "rank when flawed", "when fixed", "run ms", "estimated ms", "saved ms", "ratio")
    names = sys.argv[1:] or subprocess.run([FLAWS], capture_output=True, text=True, check=True).stdout.split()
    sys.exit(not all([try_finding(name) for name in names]))
