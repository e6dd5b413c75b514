"""Checks that dependencies run one way: between folders in the order below, and between modules with no cycle.

A module is a .c file and the header of the same name. It depends on what it includes, and on whichever module defines
a symbol that its object file uses. Usage: check_dependencies.py FOLDER_OF_OBJECT_FILES
"""

import graphlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

# A folder may use only itself and those before it. The library and the command never use each other.
SHARED = """
    core/base core/python core/opencl core/options core/stats core/format core/clkernel core/store core/profile
    core/health core/account core/samples core/aggregate/state core/aggregate/idle core/aggregate core/diagnosis
    core/session exporters/common exporters/timeline exporters/json exporters/text exporters/csv exporters/trace
    exporters/html exporters/folded exporters/perfetto exporters
""".split()
LIBRARY = """
    preload/os preload/linker preload/driver preload/sampling preload/record preload/monitor preload/output
    preload/objects
    preload/commands preload/inspect preload/wrappers preload/runtime preload/entry
""".split()
COMMAND = """
    cli/common cli/sampler cli/commands/run cli/commands/diff cli/commands/doctor
    cli/commands/inspect/result cli/commands/inspect/snapshot cli/commands/inspect/replay
    cli/commands/inspect/simulator cli/commands/inspect/lines cli/commands/inspect/findings
    cli/commands/inspect/measure cli/commands/inspect/limits
    cli/commands/inspect/output cli/commands/inspect cli/commands cli
""".split()
MOST_MODULES_IN_A_FOLDER = 13

# The library defines functions with these names, but whoever calls one means OpenCL's or libc's.
INTERPOSED = re.compile("cl[A-Z].*|sigaction|(__sysv_)?signal|pthread_sigmask|sigprocmask|dlclose|_exit"
                        "|sigaltstack|pthread_create")

Graph = dict[Path, set[Path]]


def add_includes(graph: Graph, sources: list[Path]) -> None:
    for source in sources:
        included = re.findall(r'^#include "(.+/.+)"', source.read_text(), re.MULTILINE)
        graph[source.with_suffix("")] |= {Path(name).with_suffix("") for name in included}


def add_symbols(graph: Graph, sources: list[Path], objects: Path) -> None:
    modules = {str(objects / s.with_suffix(".o")): s.with_suffix("") for s in sources if s.suffix == ".c"}
    listing = subprocess.check_output(["nm", "--extern-only", "--portability", "-A", *modules], text=True)
    symbols = re.findall(r"^(.+): (\S+) (\S)", listing, re.MULTILINE)
    owners = {name: modules[file] for file, name, kind in symbols if kind not in "Uw"}
    for file, name, kind in symbols:
        if kind == "U" and name in owners and not INTERPOSED.fullmatch(name):
            graph[modules[file]].add(owners[name])


def find_problems(graph: Graph) -> list[str]:
    problems = []
    for module, used in sorted(graph.items()):
        order = SHARED + (COMMAND if module.parts[0] == "cli" else LIBRARY)
        if str(module.parent) not in order:
            problems.append(f"{module} is in a folder that {sys.argv[0]} does not list")
            continue
        allowed = order[: order.index(str(module.parent)) + 1]
        wrong = sorted(other for other in used if str(other.parent) not in allowed)
        problems += [f"{module} must not depend on {other}" for other in wrong]
    for folder, count in Counter(module.parent for module in graph).items():
        if count > MOST_MODULES_IN_A_FOLDER:
            problems.append(f"{folder} has {count} modules: split it")
    try:
        graphlib.TopologicalSorter({module: used - {module} for module, used in graph.items()}).prepare()
    except graphlib.CycleError as error:
        problems.append("cycle: " + " uses ".join(map(str, reversed(error.args[1]))))
    return problems


def main() -> None:
    sources = sorted(file for top in ("core", "exporters", "preload", "cli") for file in Path(top).rglob("*.[ch]"))
    graph: Graph = defaultdict(set)
    add_includes(graph, sources)
    add_symbols(graph, sources, Path(sys.argv[1]))
    sys.exit("\n".join(find_problems(graph)) or 0)


if __name__ == "__main__":
    main()
