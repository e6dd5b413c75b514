"""What profiling adds to a program. Arguments name the suites to run, or "all"."""

from __future__ import annotations

import sys
from collections.abc import Callable

from harness import (BUILD, IDLE_DRIVER, REAL_DRIVER, REPEATS, ROOT, Contender, Cost, Environment, heading, load,
                     ours, paired, peers, race, row, system_loader)
from real_programs import real

MILLION = 1_000_000
GPUS = "nvidia-flushing nvidia-inert amd intel rusticl clvk clvk-uncalibrated mali unknown".split()


def simulated(gpu: str) -> Environment:
    return {"OCL_ICD_VENDORS": str(BUILD / "tests/libgpu.so"), "MOCK_GPU": gpu}


def added_ns(costs: dict[str, Cost], name: str, steps: int, cpu: bool = False) -> float:
    own, bare = costs[name], costs["bare"]
    return ((own.cpu - bare.cpu) if cpu else (own.wall - bare.wall)) / steps * 1e9


def share_of(costs: dict[str, Cost], name: str, peer: str, cpu: bool = False) -> str:
    return f"{added_ns(costs, name, 1, cpu) / added_ns(costs, peer, 1, cpu):.3f}" if peer in costs else "-"


def peer_summary() -> dict[str, Contender]:
    return {name: peer for name, peer in peers().items() if name == "peer summary"}


def launch() -> None:
    heading("Added per launch", "Driver, threads, profiler", "wall ns", "CPU ns", "of peer summary", "bytes",
            "peak MiB")
    for driver, base, steps in ("idle", IDLE_DRIVER, MILLION), ("real", REAL_DRIVER, 100_000):
        for threads in 1, 2:
            costs = race(load("plain", steps, threads), base, {"clprof": ours(), **peers()})
            for name in list(costs)[1:]:
                row(f"{driver}, {threads}, {name}", f"{added_ns(costs, name, steps):.0f}",
                    f"{added_ns(costs, name, steps, True):.0f}", share_of(costs, name, "peer summary"),
                    f"{costs[name].written_bytes / steps:.0f}", f"{costs[name].resident_mib:.0f}")


def modes() -> None:
    heading("Modes", "Mode", "wall ns", "CPU ns", "of default", "of peer device", "of peer summary")
    contenders = {"default": ours(), "DETAILED=0": ours(DETAILED="0"), "SAMPLE_RATE=0.01": ours(SAMPLE_RATE="0.01"),
                  "paused": ours(ENABLED="0"), "MAX_CAPTURE=8M": ours(MAX_CAPTURE="8M"), **peers()}
    contenders.pop("peer timeline", None)
    costs = race(load("plain", MILLION), IDLE_DRIVER, contenders)
    for name in contenders:
        row(name, f"{added_ns(costs, name, MILLION):.0f}", f"{added_ns(costs, name, MILLION, True):.0f}",
            *(share_of(costs, name, other) for other in ("default", "peer device", "peer summary")))


def wide() -> None:
    heading("Other patterns", "Pattern", "steps", "wall ns", "peer summary ns", "ratio", "peak MiB")
    cases = [("wait_each", 1, 1), ("no_wait", 1, 1), ("own_events", 1, 1), ("transfers", 1, 1), ("maps", 1, 1),
             ("dlopen", 1, 1), ("sizes", 1, 1), ("kernels", 1, 1000), ("buffers", 1, 10_000), ("queues", 1, 100),
             ("plain", 64, 1)]
    for pattern, threads, width in cases:
        for scale in 1, 10:
            steps, wider = 300_000 * scale, width * scale if width > 1 else 1
            contenders, base = {"clprof": ours(), **peer_summary()}, dict(IDLE_DRIVER)
            if pattern == "dlopen":
                base["LOAD_LOADER"] = system_loader()
                for peer in list(contenders.values())[1:]:
                    peer.environment["LOAD_LOADER"] = peer.environment["LD_PRELOAD"]
            costs = race(load(pattern.replace("dlopen", "plain"), steps, threads, wider), base, contenders, 3)
            title = f"{threads} threads" if threads > 1 else f"{wider:,} {pattern}" if width > 1 else pattern
            row(title, f"{steps:,}", f"{added_ns(costs, 'clprof', steps):.0f}",
                f"{added_ns(costs, 'peer summary', steps):.0f}" if peers() else "-",
                share_of(costs, "clprof", "peer summary"), f"{costs['clprof'].resident_mib:.0f}")


def irregular() -> None:
    heading("No regular pattern", "Threads, queues, kernels, sites", "wall ns", "peer summary ns", "ratio")
    for counts in (1, 1, 20, 16), (1, 4, 50, 256), (1, 40, 500, 4096), (8, 4, 50, 256):
        command = [str(BUILD / "bench/mixed_load"), *map(str, (MILLION, *counts))]
        costs = race(command, IDLE_DRIVER, {"clprof": ours(), **peer_summary()})
        row(", ".join(command[2:]), f"{added_ns(costs, 'clprof', MILLION):.0f}",
            f"{added_ns(costs, 'peer summary', MILLION):.0f}" if peers() else "-",
            share_of(costs, "clprof", "peer summary"))


def stalls() -> None:
    heading("One enqueue, in ns", "Profiler", "median", "p99", "p99.9", "max")
    for name, cost in race(load("latency", MILLION), IDLE_DRIVER, {"clprof": ours(), **peer_summary()}, 1).items():
        row(name, *cost.output.split())


def whole_programs(title: str, cases: list[tuple[str, list[str], Environment, int]]) -> None:
    heading(title, "Program", "bare ms", "clprof adds ms", "share", "its 95% interval", "peer summary adds ms")
    for name, command, base, repeats in cases:
        costs = race(command, base, {"clprof": ours(), **peer_summary()}, repeats)
        bare, (added, low, high) = costs["bare"].wall, paired(costs, "clprof")
        row(name, f"{bare * 1e3:.1f}", f"{added * 1e3:.2f}", f"{added / bare:.1%}",
            f"{low / bare:.1%} to {high / bare:.1%}",
            f"{paired(costs, 'peer summary')[0] * 1e3:.2f}" if peers() else "-")


def short() -> None:
    empty = {"LD_PRELOAD": str(BUILD / "bench/libempty.so")}
    many_true = ["sh", "-c", "for i in $(seq 1000); do /bin/true; done"]
    whole_programs("Short programs", [("10 launches, real driver", load("plain", 10), REAL_DRIVER, 101),
                                      ("1,000 of /bin/true, beyond an empty preload", many_true, empty, 21)])


def gpus() -> None:
    """The flag is CL_QUEUE_PROFILING_ENABLE, whose cost no profiler can avoid. Only its waits are simulated."""
    heading("30,000 pipelined kernels of 100 us on simulated GPUs", "Driver", "bare ms", "the flag adds",
            "clprof adds, with the flag", "its 95% interval", "within 1% of bare", "within 1% of the flag")
    command = [str(BUILD / "tests/subject"), "script", *"300{ 100{ launch=a,1e5 host=5e4 } finish }".split()]
    for gpu in GPUS:
        costs = race(command, simulated(gpu), {"flag": Contender({"MOCK_PROFILE_ALL": "1"}), "clprof": ours()})
        bare, flag, (added, low, high) = costs["bare"].wall, paired(costs, "flag")[0], paired(costs, "clprof")
        row(gpu, f"{bare * 1e3:.0f}", f"{flag / bare:.2%}", f"{added / bare:.2%}",
            f"{low / bare:.2%} to {high / bare:.2%}", "yes" if added < 0.01 * bare else "NO",
            "yes" if added - flag < 0.01 * (bare + flag) else "NO")


def floor() -> None:
    """The floor is what a program pays if it asks for each event and reads its times itself.

    A GPU's driver has threads of its own, and a simulated one has none. The C library makes locks cheaper in a process
    with one thread, which clprof's threads would undo, so every run gets an idle one.
    """
    heading("Beyond the floor, in ns per launch", "Driver", "the floor adds", "clprof beyond it",
            "peer summary beyond it", "ratio")
    for driver, base in {"real": REAL_DRIVER, **{gpu: simulated(gpu) for gpu in GPUS}}.items():
        steps = 50_000 if driver == "rusticl" else 500_000  # with profiling on, it waits for every command
        contenders = {"floor": Contender(command=load("floor", steps)), "clprof": ours(), **peer_summary()}
        costs = race(load("plain", steps), {**base, "LOAD_IDLE_THREAD": "1"}, contenders)
        least, own, *peer = (added_ns(costs, name, steps) for name in contenders)
        row(driver, f"{least:.0f}", f"{own - least:.0f}",
            *((f"{peer[0] - least:.0f}", f"{(own - least) / (peer[0] - least):.2f}") if peer else "--"))


def lengths() -> None:
    heading("Runs of every length", "Launches", "clprof adds ms", "peer summary adds ms", "ratio")
    for power in range(1, 9):
        repeats = 101 if power < 5 else REPEATS if power < 7 else 3 if power < 8 else 1
        costs = race(load("plain", 10**power), IDLE_DRIVER, {"clprof": ours(), **peer_summary()}, repeats)
        row(f"{10**power:,}", f"{added_ns(costs, 'clprof', MILLION):,.2f}",
            f"{added_ns(costs, 'peer summary', MILLION):,.2f}" if peers() else "-",
            share_of(costs, "clprof", "peer summary"))


def api() -> None:
    heading("clprof.h and clprof.py", "Call", "calls", "without the preload ns", "with it ns")
    python = {"PYTHONPATH": str(ROOT / "python")}
    in_python = {
        "Python scope": "for _ in range({}):\n with clprof.scope('step'): pass",
        "Python stats query": "s = clprof.process_session()\nwith clprof.scope('a'): pass\n"
                              "for _ in range({}): s.stats('a')",
    }
    for scale in 1, 10:
        calls = MILLION * scale
        costs = race(load("scopes", calls), {}, {"with": ours(), "none": Contender(command=load("scopes", 0))})
        row("C scope", f"{calls:,}", f"{-added_ns(costs, 'none', calls):.1f}", f"{added_ns(costs, 'with', calls):.0f}")
        plain = Contender(ours().environment, load("plain", calls))
        costs = race(load("queries", calls), IDLE_DRIVER, {"with": ours(), "plain": plain}, 3)
        row("C stats query, every 100 launches", f"{calls // 100:,}", "-",
            f"{added_ns(costs, 'with', calls // 100) - added_ns(costs, 'plain', calls // 100):.0f}")
        for title, code in in_python.items():
            calls = 100_000 * scale
            none = Contender(command=[sys.executable, "-c", "import clprof\n" + code.format(0)])
            costs = race([sys.executable, "-c", "import clprof\n" + code.format(calls)], python,
                         {"with": ours(), "none": none}, 3)
            without = -added_ns(costs, "none", calls)
            row(title, f"{calls:,}", f"{without:.0f}", f"{added_ns(costs, 'with', calls) + without:.0f}")


SUITES: dict[str, Callable[[], None]] = {
    suite.__name__: suite
    for suite in (launch, modes, lengths, wide, irregular, stalls, short, floor, real, gpus, api)}

if __name__ == "__main__":
    chosen = list(SUITES) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["launch"]
    if not set(chosen) <= set(SUITES):
        sys.exit(f"usage: overhead.py [all|{'|'.join(SUITES)}]...")
    for suite_name in chosen:
        SUITES[suite_name]()
