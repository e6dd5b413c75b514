"""What makes a kernel the same from run to run, and whether a reader can tell long names apart."""

import json
import re
from pathlib import Path

from harness import PYTHON, ROOT, clprof, load, needs_pocl, profiled, recover, simulate
from profiles import parse_json

TEMPLATE = "_ZTSN3sim6detail10PairKernelINS_5AtomsIfLi3EEENS_11OpenBordersELb{}ELb{}ENS_6LimitsIfEENS_5TilesEEE"
LONG_NAMES = [TEMPLATE.format(0, 1), TEMPLATE.format(1, 1), TEMPLATE.format(1, 0)]


def build_twice(cache, output):
    profiled([PYTHON, ROOT / "tests/programs/cached_builds.py", cache],
             env={"CLPROF_OUTPUT": output, "PYOPENCL_NO_CACHE": None})
    return {kernel.count: kernel.metadata for kernel in load(output).kernels}


@needs_pocl
def test_pyopencl_builds_are_the_same_kernels_cold_and_cached():
    cold, warm, again = build_twice("a", "cold.json"), build_twice("a", "warm.json"), build_twice("b", "again.json")
    assert cold[10].source_hash == again[10].source_hash
    assert len({cold[10].source_hash, cold[20].source_hash, warm[10].source_hash}) == 3
    diff = parse_json(clprof("diff", "--gate", "counts", "--format", "json", "cold.json", "warm.json").out)
    assert [row.pick("base new") for row in diff.rows if row.kind == "kernel_count"] == [[10, 10], [20, 20]]

    # Only the binary's hash tells the variants apart if they have lost their options and start in the other order.
    profile = json.loads(Path("warm.json").read_text())
    first, second = profile["kernels"]
    first["first_time"], second["first_time"] = second["first_time"], first["first_time"]
    first["metadata"]["build_options"] = second["metadata"]["build_options"] = ""
    Path("swapped.json").write_text(json.dumps(profile))
    diff = parse_json(clprof("diff", "--gate", "counts", "--format", "json", "cold.json", "swapped.json").out)
    assert [row.pick("base new") for row in diff.rows if row.kind == "kernel_count"] == [[10, 10], [20, 20]]


@needs_pocl
def test_a_binary_that_the_process_cached_itself_is_the_same_kernel():
    profiled([PYTHON, ROOT / "tests/programs/cached_builds.py", "cache", 3], env={"PYOPENCL_NO_CACHE": None})
    assert sorted(kernel.count for kernel in load().kernels) == [30, 60]


@needs_pocl
def test_a_linked_program_keeps_the_options_that_it_was_compiled_with():
    builds = build_twice("link", "run.json")
    assert "-DVALUE=1" in builds[10].build_options
    assert "-DVALUE=2" in builds[20].build_options


def names_in(text, start):
    return [re.split(r"  +", line)[0] for line in text.splitlines() if line.startswith(start)]


def test_long_names_differ_in_every_table():
    launches = " ".join(f"launch={name},1e6" for name in LONG_NAMES)
    summary = simulate(f"{launches} finish").err
    assert len(set(names_in(summary, "_ZTS"))) == 3
    names = names_in(clprof("report", "run.json").out, "sim::")
    assert sorted(re.search("false|true, true|true, false", name)[0] for name in names) == [
        "false", "true, false", "true, true"]
    names = [name for name in names_in(clprof("diff", "run.json", "run.json").out, "sim") if name.endswith("total")]
    assert len(set(names)) == 3


def test_a_filter_takes_the_name_that_reports_show_for_json_too():
    simulate(" ".join(f"launch={name},1e6" for name in LONG_NAMES) + " finish")
    for pattern in "false, true", LONG_NAMES[0]:
        assert [kernel.name for kernel in recover("--filter", pattern, "run.json").kernels] == LONG_NAMES[:1]


def test_variants_show_the_option_that_differs():
    common = "-DSHARED_BY_ALL_VARIANTS=1," * 6
    simulate(" ".join(f"build={common}-D{option},{common} launch=KF,1e6" for option in ("ADD", "MUL")) + " finish")
    for text in clprof("report", "run.json").out, clprof("diff", "run.json", "run.json").out:
        assert {re.search("ADD|MUL", name)[0] for name in names_in(text, "KF")} == {"ADD", "MUL"}


@needs_pocl
def test_the_summary_demangles_with_the_library_that_the_driver_brought():
    Path("mangled.py").write_text(f"""import pyopencl as cl
context = cl.create_some_context(interactive=False)
program = cl.Program(context, "kernel void {LONG_NAMES[0]}() {{}}").build()
program.all_kernels()[0](cl.CommandQueue(context), (1,), None).wait()
""")
    assert "sim::detail::PairKernel" in profiled([PYTHON, "mangled.py"]).err


def test_sites_with_one_location_show_the_caller_that_differs():
    simulate("launch=work finish")
    profile = json.loads(Path("run.json").read_text())
    location = "library::" + "deep::" * 20 + "run (library.so+0x10)"
    frame = {"module": "library.so", "build_id": None, "function": None, "file": None, "line": None}
    profile["sites"] = [{**profile["sites"][0], "id": caller, "location": location, "frames": [
        {**frame, "offset": offset} for offset in (0x10, 0x20, caller)]} for caller in (0xabc, 0xdef)]
    Path("edited.json").write_text(json.dumps(profile))
    first, second = sorted(names_in(clprof("report", "edited.json").out, "library"))
    assert "0xabc" in first and "0xdef" in second


def test_copies_of_one_line_share_a_row():
    simulate("launch=work finish")
    profile = json.loads(Path("run.json").read_text())
    frame = {"module": "gone", "build_id": None, "function": "main", "file": "heat.c", "line": 101}
    profile["sites"] = [{**profile["sites"][0], "id": offset, "count": 2, "frames": [{**frame, "offset": offset}]}
                        for offset in (0x10, 0x20)]
    Path("edited.json").write_text(json.dumps(profile))
    [row] = [line.split() for line in clprof("report", "edited.json").out.splitlines() if line.startswith("main")]
    assert row[:2] == ["main", "(heat.c:101)"] and row[3] == "4"


def test_the_summary_gives_findings_whole():
    summary = simulate("2000{ launch=a,1000 finish }").err
    finding = load().finding("sync_round_trips")
    assert finding.message not in summary, "it must be too long for one line"
    assert finding.message in " ".join(summary.split())
