"""clprof inspect: the replay, the limits, the trials, the edit loop and the output.

Kernels really run, but tests/mock/scripted_times.c says how long they take.
"""

import os
import pty
import re
import shutil
import signal
from pathlib import Path

import pytest
from pytest import approx

from harness import (BUILD, PARTS, PRODUCT, ROOT, clprof, compile_c, files, load, need, needs_pocl, run, simulate, slow,
                     start, wait_until)
from profiles import parse_json

pytestmark = needs_pocl

# All the kernels are in one program, which PoCL then builds once.
SOURCE = """\
kernel void scale(global const float *in, global float *out)
{
    int i = get_global_id(1) * 16 + get_global_id(0);
    out[i] = in[i] * 3.0f + 1.0f; // </script><b>\x1b[31m
}
kernel void accumulate(global const float *in, global float *out) { out[get_global_id(0)] += in[get_global_id(0)]; }
int place(void) { return get_local_id(0); }
kernel void number(global const float *in, global float *out) { out[get_global_id(0)] = place(); }
kernel void wait(global const float *in, global float *out) { barrier(CLK_GLOBAL_MEM_FENCE); out[0] = in[0]; }
"""
EDITS = """\
kernel void scale(global const float *in, global float *out) // pairs
{
    int i = get_global_id(1) * 8 + get_global_id(0);
    vstore2((vload2(i, in) + 1.0f / 3) * 3.0f, i, out);
}
kernel void idle(global const float *in, global float *out) {}
kernel void adding(global const float *in, global float *out)
{
    int i = get_global_id(1) * 16 + get_global_id(0);
    out[i] += in[i] * 3.0f + 1.0f;
}
kernel void endless(global const float *in, volatile global float *out) { for (;;) out[0] = 1; }
kernel void fewer(global const float *in) {}
kernel void wild(global const float *in, global float *out) { *(volatile global float *)((size_t)out & 1) = 1; }
"""
ITEMS = 64


def launch(names="scale", sizes="16x4 16x1"):
    Path("k.cl").write_text(SOURCE)
    return [BUILD / "bench/launch", "k.cl", names, "", 2, *sizes.split(), f"floats:{ITEMS}", f"zeros:{ITEMS}"]


def inspect(*arguments, simulator=False, status=0, env=(), **scripted):
    """Time limits are far off, since the machine may be starved. Oclgrind is found through PATH."""
    env = dict(env, **{f"SCRIPTED_{name.upper()}": value for name, value in scripted.items()})
    env.update(OPENCL_LAYERS=PARTS / "libscripted_times.so", XDG_CACHE_HOME=Path("cache").absolute())
    if not simulator:
        # PoCL needs the linker.
        Path("bin").mkdir(exist_ok=True)
        if not Path("bin/ld").exists():
            Path("bin/ld").symlink_to(shutil.which("ld"))
        env["PATH"] = Path("bin").absolute()
    return run([PRODUCT / "clprof", "inspect", "--timeout", "1h", "--trial-time", "1h", *arguments], env=env,
               status=status)


def kernels(*arguments, **settings):
    return parse_json(inspect("--format", "json", *arguments, **settings).out).kernels


def finding(kernel, name):
    return next((found for found in kernel.findings if found.id == name), None)


@pytest.fixture
def snapshot(tmp_path_factory):
    """The launch of "scale", which each worker saves once."""
    folder = tmp_path_factory.getbasetemp() / "inspected"
    if not folder.exists():
        inspect("-o", folder, "--trial-time", "0", "--", *launch())
    Path("edits.cl").write_text(EDITS)
    return shutil.copy(folder / "scale.clkernel", "scale.clkernel")


def test_a_program_is_inspected():
    need(["oclgrind", "--version"])
    result = inspect("-o", "saved/here", "--", *launch(), simulator=True, ns=1000, local="4x4", fast="relaxed-math")
    assert files("saved/here/*") == ["saved/here/inspect.json", "saved/here/scale.clkernel"]
    assert Path("saved/here/inspect.json").stat().st_mode & 0o77 == 0
    (kernel,) = parse_json(Path("saved/here/inspect.json").read_text()).kernels
    assert kernel.pick("name global_size local_size time_ns") == ["scale", [16, 4], [16, 1], 3000]
    assert kernel.reproduced is True and kernel.edit is None
    assert kernel.pick("flops global_bytes") == [2 * ITEMS, 8 * ITEMS]
    assert all(trial.same_result is True for trial in kernel.trials)
    assert finding(kernel, "better_local_size").measured_saving_ns == 2000
    assert finding(kernel, "better_options").measured_saving_ns == 1500

    assert result.out.startswith("3000\n"), "the program's own output comes first"
    assert "Pass {4, 4} as the local size" in result.out and "Add -cl-fast-relaxed-math" in result.out
    assert "4    out[i] = in[i] * 3.0f + 1.0f;" in result.out and "\x1b" not in result.out
    assert max(map(len, result.out.splitlines())) <= 100
    assert result.out.endswith("clprof inspect --source EDITED.cl saved/here/scale.clkernel\n")

    documented = (ROOT / "docs/inspect.md").read_text()
    parts = [kernel, kernel.peak, kernel.device, kernel.build, kernel.limits[0], kernel.trials[0], kernel.findings[0]]
    assert [name for part in parts for name in part if f"`{name}`" not in documented] == []


def test_nothing_is_recommended_that_is_not_faster(snapshot):
    (kernel,) = kernels(snapshot)
    assert {trial.speedup for trial in kernel.trials if trial.speedup} == {1} and kernel.findings == []
    assert kernel.pick("flops bound") == [None, None] and kernel.peak.bytes_per_second > 0
    assert sum("Oclgrind" in note for note in kernel.notes) == 1


def test_a_kernel_that_depends_on_its_local_size_keeps_it():
    command = launch("number,wait,accumulate", "64 8")
    found = {kernel.name: kernel for kernel in kernels("--", *command, local="64")}
    assert all(kernel.reproduced and kernel.snapshot is None for kernel in found.values())
    assert [trial.same_result for trial in found["number"].trials if not trial.options] == [False]
    assert not [trial for trial in found["wait"].trials if not trial.options]
    assert [name for name, kernel in found.items() if finding(kernel, "better_local_size")] == ["accumulate"]
    assert all(trial.same_result for trial in found["accumulate"].trials), "inputs are restored each time"


def test_the_bound_follows_from_the_limits(snapshot):
    need(["oclgrind", "--version"])
    settings = dict(simulator=True, gpu=1, log="measured")
    (slow_kernel,) = kernels("--trial-time", "0", snapshot, ns=50_000_000, **settings)
    assert slow_kernel.bound == "latency" and not slow_kernel.findings and not slow_kernel.trials
    measured = Path("measured").read_text()

    def with_peaks(flops, size):
        for path in Path("cache/clprof").glob("*/*"):
            path.write_text(f"{size if path.name.startswith('bytes') else flops}\n")
        return kernels("--trial-time", "0", snapshot, ns=1000, **settings)[0]

    # In its microsecond the kernel does 128 operations, and moves 512 bytes.
    memory, compute = with_peaks(1e12, 640e6), with_peaks(256e6, 1e12)
    assert memory.pick("bound share_of_peak") == ["memory", approx(0.8)] and finding(memory, "near_peak")
    assert compute.pick("bound share_of_peak") == ["compute", approx(0.5)] and not compute.findings
    assert Path("measured").read_text() == measured, "the limits come from the cache"
    assert kernels("--trial-time", "0", "--remeasure", snapshot, gpu=1)[0].peak == slow_kernel.peak


def test_an_edit_is_timed_and_checked(snapshot):
    edit = ["--trial-time", "0", snapshot, "--source", "edits.cl", "--global", "8x4", "--local", "8x1"]
    (kernel,) = kernels(*edit, fast="pairs")
    assert kernel.edit.pick("time_ns speedup same_result") == [500, 2, True] and kernel.time_ns == 1000
    assert 0 < kernel.edit.largest_error < 1e-6
    assert kernel.edited.pick("global_size time_ns") == [[8, 4], 500]
    assert "WRONG: out differs in" in inspect(*edit, "--tolerance", "0").out
    assert inspect("--print-source", snapshot).out == SOURCE


@pytest.mark.parametrize("entry", ["idle", "adding"])
def test_an_edit_that_relies_on_the_old_output_is_wrong(snapshot, entry):
    """The program repeats its launch, so the saved output is there before the kernel runs."""
    (kernel,) = kernels(snapshot, "--source", "edits.cl", "--entry", entry)
    assert kernel.edit.same_result is False and kernel.edited is None


@slow
@pytest.mark.parametrize("folder", [".", "my kernels"])
def test_an_edit_brings_its_headers(folder):
    Path("factor.h").write_text("#define FACTOR 2")
    Path("k.cl").write_text('#include "factor.h"\nkernel void k(global float *out) { *out = FACTOR; }')
    inspect("-o", ".", "--trial-time", "0", "--", BUILD / "bench/launch", "k.cl", "k", "-I .", 1, 1, 1, "zeros:1")
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "factor.h").write_text('#include "three.h"\n#define FACTOR THREE')
    Path(folder, "three.h").write_text("#define THREE 3")
    Path("k.cl").rename(Path(folder, "k.cl"))
    (kernel,) = kernels("--source", f"{folder}/k.cl", "k.clkernel")
    assert kernel.reproduced and "is 3 and not 2" in kernel.edit.difference


@slow
def test_the_tutorials_edits_are_right():
    folder = ROOT / "examples/kernels"
    inspect("-o", ".", "--trial-time", "0", "--", BUILD / "examples/multiply", folder / "multiply.cl")
    for name, size in ("vectors", "512x32"), ("blocks", "64x32"):
        edit = ["--source", folder / f"multiply_{name}.cl", "--global", size]
        assert kernels("--trial-time", "0", *edit, "multiply.clkernel")[0].edit.same_result


def test_options_are_an_edit(snapshot):
    (kernel,) = kernels("--trial-time", "0", "--options", "-cl-mad-enable", snapshot, fast="mad-enable")
    assert kernel.edit.pick("speedup same_result") == [2, True]
    assert kernel.edited.build.options == "-cl-mad-enable"


@pytest.mark.parametrize("arguments, words", [
    ("--source edits.cl --entry wild", "crashed while it ran the kernel"),
    ("--source edits.cl --entry fewer", "takes 1 argument"),
    ("--local 5x1", "must divide the global size"),
    ("--local 4", "as many sides"),
    ("--global 4y4", "up to three sides"),
    ("--source missing.cl", "cannot read missing.cl"),
    ("--device nonesuch", "is not here; --device can choose"),
])
def test_what_cannot_be_replayed_gets_one_line(snapshot, arguments, words):
    result = inspect(snapshot, *arguments.split(), status=2)
    assert words in result.err and result.err.count("\n") == 1 and not result.out


def test_an_edit_that_does_not_build_shows_the_log(snapshot):
    Path("broken.cl").write_text("kernel void scale() {\n first_mistake;\n second_mistake; }")
    errors = inspect(snapshot, "--source", "broken.cl", status=2).err
    assert "second_mistake" in errors and "does not build" in errors.splitlines()[-1]


def test_an_edit_in_utf16_is_told_how_to_save_it(snapshot):
    Path("wide.cl").write_text(EDITS, encoding="utf-16")
    assert "save it as UTF-8" in inspect(snapshot, "--source", "wide.cl", status=2).err


def test_a_damaged_snapshot_gets_one_line(snapshot):
    os.truncate(snapshot, 200)
    errors = inspect(snapshot, status=2).err
    assert errors.startswith("clprof: scale.clkernel: ") and errors.count("\n") == 1


def test_a_replay_has_a_time_limit(snapshot):
    errors = inspect(snapshot, "--timeout", "1ns", "--source", "edits.cl", "--entry", "endless", status=2).err
    assert "the time limit of 1 ns passed" in errors and errors.count("\n") == 1


def test_a_terminal_shows_progress_and_a_kill_leaves_nothing(snapshot):
    Path("temporary").mkdir()
    ours, theirs = pty.openpty()
    process = start(["clprof", "inspect", "--timeout", "1h", snapshot, "--source", "edits.cl", "--entry", "endless"],
                    stderr=theirs, env={"TMPDIR": Path("temporary").absolute()})
    assert os.read(ours, 2) == b"\r[" and files("temporary/*")
    process.send(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    wait_until(lambda: not files("temporary/*"), "the removal of the private folder")
    os.close(ours)
    os.close(theirs)


def test_the_page_shows_the_roofline_and_the_source(snapshot, page):
    need(["oclgrind", "--version"])
    Path("page.html").write_text(inspect("--format", "html", snapshot, simulator=True, local="4x4").out)
    page.open("page.html")
    assert "this kernel: 42.7 MFLOP/s" in page.find(".roofline .name").text
    assert "</script><b>" in page.find("#kernel-0-4").text and not page.all(".source b")
    assert "saves 2.00 us" in page.find(".finding", "better_local_size").text
    assert not page.accessibility_faults()


def test_the_replay_uses_a_loader_that_only_the_program_has():
    def replays(*arguments, **settings):
        return kernels("--trial-time", "0", *arguments, **settings)[0].reproduced

    Path("own").mkdir()
    shutil.copy(re.search(r"libOpenCL.so.1 => (\S+)", run(["ldd", launch()[0]]).out)[1], "own")
    program = compile_c(ROOT / "bench/inspect/launch.c", ROOT / "core/base/list.c", "own/libOpenCL.so.1",
                        "-Wl,--disable-new-dtags,-rpath,$ORIGIN/own")
    Path("libOpenCL.so.1").touch()
    without_the_systems = {"LD_LIBRARY_PATH": Path.cwd()}
    assert replays("-o", ".", "--", program, *launch()[1:], env=without_the_systems)
    assert replays("--device", "portable", "scale.clkernel", env=without_the_systems)

    shutil.rmtree("own")
    assert replays("scale.clkernel")
    result = inspect("scale.clkernel", env=without_the_systems, status=2)
    assert "libOpenCL.so.1 cannot be loaded" in result.err and "LD_LIBRARY_PATH" in result.err


def test_a_snapshot_is_known_by_its_content(snapshot):
    os.rename(snapshot, "renamed")
    assert inspect("renamed", "--print-source").out == SOURCE
    assert "No such file" in inspect(snapshot, status=2).err
    # What follows a program is its own, even a snapshot.
    words = ["renamed", snapshot, "--print-source"]
    assert inspect("/bin/echo", *words, status=2).out.split() == words


def test_a_kernel_bound_report_ends_with_the_command():
    simulate("5{ launch=work,1e7 } finish")
    assert load().verdict.bound == "kernel-bound"
    last_line = clprof("report", "run.json").out.splitlines()[-1]
    assert last_line.endswith(": clprof inspect -- subject script '5{' launch=work,1e7 '}' finish")
    simulate("5{ launch=work,1e3 finish host=1e7 }")
    assert "clprof inspect" not in clprof("report", "run.json").out


@slow
@pytest.mark.parametrize("as_gpu", [False, True])
def test_the_limits_are_really_measured(snapshot, as_gpu):
    env = {"XDG_CACHE_HOME": Path("cache").absolute()}
    if as_gpu:
        env.update(OPENCL_LAYERS=PARTS / "libscripted_times.so", SCRIPTED_GPU=1, SCRIPTED_REAL=1)
    peak = parse_json(clprof("inspect", "--format", "json", "--trial-time", "0", snapshot, env=env).out).kernels[0].peak
    assert all(1e6 < rate < 1e14 for rate in peak.pick("flops_per_second double_flops_per_second bytes_per_second"))
