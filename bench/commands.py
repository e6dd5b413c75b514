"""How long the command takes. Arguments name the suites to run; the default is all."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from harness import BUILD, CLPROF, IDLE_DRIVER, LIBRARY, heading, load, ours, peers, race, row, run_once

MILLION = 1_000_000


def commands() -> None:
    heading("The command", "Command", "launches", "seconds", "peak MiB", "of the peer's timeline", "output MiB")
    for launches in MILLION, 10 * MILLION:
        timeline = {name: peer for name, peer in peers().items() if name == "peer timeline"}
        costs = race(load("plain", launches), IDLE_DRIVER, timeline, 1)
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            capture = f"{folder}/run.clprof"
            run_once(load("plain", launches), {**IDLE_DRIVER, **ours(OUTPUT=capture).environment})
            cases = {"report": ["report", capture], "report of the JSON": ["report", f"{folder}/run.json"],
                     "report of a window": ["report", "--from=10ms", "--to=50ms", capture],
                     "report of the last 50 ms": ["report", "--last=50ms", capture],
                     "diff": ["diff", capture, capture],
                     **{f"export {kind}": ["export", "--format", *kind.split(), "-o", "out", capture]
                        for kind in ("json", "json --all-events", "csv", "csv --all-events", "trace", "html",
                                     "perfetto", "perfetto --all-events")}}
            for title, arguments in cases.items():
                cost = run_once([CLPROF, *arguments], {})
                row(title, f"{launches:,}", f"{cost.wall:.2f}", f"{cost.resident_mib:.0f}",
                    f"{cost.wall / (costs['peer timeline'].wall - costs['bare'].wall):.3f}" if timeline else "-",
                    f"{cost.written_bytes / 2**20:.0f}")


def ranks() -> None:
    heading("Merging ranks of 10,000 launches", "Ranks", "seconds", "peak MiB")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for rank in range(1000):
            run_once(load("plain", 10_000), {**IDLE_DRIVER, "LD_PRELOAD": LIBRARY, "CLPROF_OUTPUT": folder,
                                             "PMIX_RANK": str(rank), "PMIX_NAMESPACE": "bench"})
            for profile in Path(folder).glob("*.json") if rank else ():
                profile.unlink()
            if rank + 1 in (100, 1000):
                cost = run_once([CLPROF, "report", folder], {})
                row(rank + 1, f"{cost.wall:.2f}", f"{cost.resident_mib:.0f}")


SUITES = {suite.__name__: suite for suite in (commands, ranks)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SUITES):
        sys.exit(f"usage: commands.py [{'|'.join(SUITES)}]...")
    for suite_name in sys.argv[1:] or SUITES:
        SUITES[suite_name]()
