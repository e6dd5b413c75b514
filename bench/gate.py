"""How often clprof diff is wrong on a real driver, with five runs a side: gate.py [COMPARISONS]"""

from __future__ import annotations

import subprocess
import sys
import tempfile

from harness import BUILD, CLPROF, REAL_DRIVER, heading, load, ours, row, run_once

ROUNDS = 6000


def alarms() -> list[bool]:
    """Whether diff fails the same program, and one whose kernel does 15% more."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for side, rounds in ("base", ROUNDS), ("same", ROUNDS), ("slower", ROUNDS * 115 // 100):
            for _ in range(5):
                run_once(load("long_kernels", 500, 1, rounds),
                         {**REAL_DRIVER, **ours(OUTPUT=f"{folder}/{side}/").environment})
        commands = [[CLPROF, "diff", f"{folder}/base", f"{folder}/{side}"] for side in ("same", "slower")]
        statuses = [subprocess.run(command, capture_output=True).returncode for command in commands]
    if max(statuses) > 1:
        sys.exit("clprof diff could not read the runs")
    return [status == 1 for status in statuses]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    false, caught = (sum(column) for column in zip(*(alarms() for _ in range(count))))
    heading("clprof diff", "Comparisons", "false alarms", "15% slowdowns caught")
    row(count, false, caught)
    sys.exit(false > count / 20 or caught < count * 19 / 20)
