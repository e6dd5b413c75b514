"""Samples of the host's stacks: what they blame, and where they can be had. bench/sampling.py measures how exactly.

The programs burn their own CPU time, or block until the test has seen them there, so every sample that a test expects
is sure to come.
"""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import PARTS, PYTHON, ROOT, clprof, files, load, load_trace, need, profiled, recover, run, wait_until
from profiles import only, parse_json
from sampling import (function, function_names, let_go, names, sample, stacks, start_sampled, wait_for_profile,
                      wait_for_stack)

HOST_SOURCE = (ROOT / "tests/sampling/host.c").read_text().splitlines()


def line_of(text, after):
    first = next(number for number, line in enumerate(HOST_SOURCE) if after in line)
    return next(number + 1 for number, line in enumerate(HOST_SOURCE) if number > first and text in line)


def test_a_function_that_runs_and_one_that_waits_are_blamed():
    process = start_sampled(["host", "waits"])
    wait_for_stack("await_go")
    profile = let_go(process)
    assert profile.sampling.problem is None and not profile.thread_stacks
    work, waiting = function(profile, "work"), function(profile, "await_go")
    assert work.location == f"host.c:{line_of('burn(', 'void work')}"
    assert work.total_ns >= work.idle_ns > 0 == work.self_ns and waiting.idle_ns > 0
    assert function(profile, "main").idle_ns >= work.idle_ns + waiting.idle_ns
    assert [row.idle_ns for row in profile.host_functions] == sorted(
        (row.idle_ns for row in profile.host_functions), reverse=True)
    # The first two were inlined.
    assert ["compute_for", "burn", "work", "busy", "waits", "main"] in stacks(profile, blocked=False)
    assert re.search(r"\d+% in \w+ \((host\.c|scenario\.h|common\.h):\d+\)", process.err)
    assert recover().pick("host_functions host_stacks host_frames") == profile.pick(
        "host_functions host_stacks host_frames")


def test_only_the_thread_that_the_device_waits_for_is_blamed():
    process = start_sampled(["host", "feeder"])
    wait_for_stack("await_go")
    wait_for_stack("feeder")
    profile = let_go(process)
    assert function(profile, "work").idle_ns > 0
    assert function(profile, "unrelated_work").total_ns > 0 == function(profile, "unrelated_work").idle_ns
    assert "wait_for_ever" not in function_names(profile)


@pytest.mark.parametrize("program", ["host", "host-O0"])
def test_a_blocked_stack_is_whole_with_or_without_frame_pointers(program):
    process = start_sampled([program, "stale_frames"])
    profile = wait_for_stack("wait_with_array")
    frames = names(profile, only(profile.thread_stacks))
    assert frames[frames.index("wait_with_array"):] == ["wait_with_array", "stale_frames", "main"]
    let_go(process)


def test_a_deep_stack_keeps_its_innermost_frames():
    sample(["host", "deep", 5000])
    deep = [frames for frames in stacks(load(), blocked=False) if "descend" in frames]
    assert max(map(len, deep)) == 256 and any(frames[:3] == ["compute_for", "burn", "descend"] for frames in deep)


def test_time_still_counts_while_the_sampler_is_behind():
    """The channel's 64 snapshots hold 256 ms."""
    sample(["host", "outruns_sampler", 800])
    assert function(load(), "work").total_ns > 4e8


def test_a_separate_debug_file_gives_the_lines_and_without_it_there_are_offsets():
    run(["objcopy", "--only-keep-debug", PARTS / "host", "app.debug"])
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", PARTS / "host", "app"])
    sample(["./app", "busy"])
    assert function(load(), "work").location.startswith("host.c:")
    os.remove("app.debug")
    sample(["./app", "busy"])
    own = [row for row in load().host_functions if not row.library and row.idle_ns]
    assert own and all(re.fullmatch(r"app\+0x[0-9a-f]+", row.function) and row.location is None for row in own)


def test_the_standard_library_of_cpp_is_not_the_users():
    def sorted_in_sight():
        """It sorts for a time on the wall clock, in which it may get no CPU."""
        sample(["shares++", 1, 2e7])
        return "std::__introsort_loop" in str(function_names(load())) and "cells<float>" in str(function_names(load()))

    wait_until(sorted_in_sight, "a sample of the sorting")
    profile = load()
    assert function(profile, "void solver::sort_cells<float>").pick("library python") == [False, False]
    standard = [row for row in profile.host_functions if "std::__introsort_loop" in row.function]
    assert standard and all(row.library for row in standard)


SCRIPT = """
import sys, time, zlib
sys.path.insert(0, sys.argv[1])
import shares

def squeeze(_):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        zlib.compress(shares.NOISE)

def wait():
    open("go").read()

queue, kernel = shares.open_device(1000)
shares.start_kernel(queue, kernel)
shares.cl.clFinish(queue)
sorted([1], key=squeeze)
wait()
"""


@pytest.mark.parametrize("python", [PYTHON, *os.environ.get("TEST_PYTHONS", "").split()])
def test_pythons_frames_stand_among_the_native_ones(python):
    Path("app.py").write_text(SCRIPT)
    process = start_sampled([python, "app.py", ROOT / "tests/sampling"])
    wait_for_stack("wait")
    profile = let_go(process)
    assert function(profile, "wait").pick("location python library") == ["app.py:12", True, False]
    assert function(profile, "squeeze").location == "app.py:9" and function(profile, "squeeze").idle_ns > 0
    assert any("deflate" in str(frames) and frames[-2:] == ["squeeze", "<module>"] for frames in stacks(profile, False))
    assert not any("_PyEval_EvalFrameDefault" in frames for frames in stacks(profile, False) if "squeeze" in frames)


def test_the_report_of_a_hung_program_shows_each_thread_and_outlasts_a_kill():
    process = start_sampled(["host", "hang"])
    profile = wait_for_profile(
        lambda profile: sorted(names(profile, row)[-1] for row in profile.thread_stacks)
        == ["main", "spin_for_ever", *["wait_for_lock"] * 3] and sum(row.blocked for row in profile.thread_stacks) == 4
        and {row.name for row in profile.thread_stacks} == {"host", "spinner", "locker"}, "every thread")
    os.kill(profile.processes[0].pid, signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    assert re.search(r"Thread \d+ was last seen blocked in await_go \(scenario.h:\d+\)", process.err)
    assert function(load(), "await_go").idle_ns > 0
    report = clprof("report", "run.clprof").out
    assert re.search(r"\(locker\) and 2 more, blocked at .*:\n(    .*\n)+?    wait_for_lock \(host.c:", report)
    assert re.search(r"Thread \d+ \(spinner\), running at .*:\n(    .*\n)*?    spin_for_ever \(host.c:", report)


def test_samples_outlast_the_capture_limit_and_a_kill():
    process = start_sampled(["host", "storm"], "--max-capture", "1M", driver="idle")
    os.kill(wait_for_stack("await_go").processes[0].pid, signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    assert load().capture.timeline_end_reason == "capture_limit"
    assert function(load(), "work").total_ns > 0 and function(load(), "await_go").total_ns > 0


def test_children_of_a_script_and_of_a_fork_are_sampled_and_merge():
    sample(["sh", "-c", "host busy & host forks; wait"])
    captures = files("*.clprof")
    times_ns = [sum(row.idle_ns for row in recover(name).host_functions if row.function == "work") for name in captures]
    assert len(captures) == 3 and sum(map(bool, times_ns)) == 2
    assert function(recover(*captures), "work").idle_ns == sum(times_ns)


def test_the_waits_of_a_child_of_a_second_thread_are_sampled():
    process = start_sampled(["host", "thread_forks"])

    def child_is_seen_waiting():
        time.sleep(0.05)  # Each look costs a process.
        reports = [clprof("report", "--format", "json", name, status=(0, 2)) for name in files("*.clprof")]
        return any(row.function == "await_go" and row.total_ns > 0
                   for report in reports if not report.status for row in parse_json(report.out).host_functions)
    wait_until(child_is_seen_waiting, "a sample of the child's wait")
    let_go(process)


def test_a_trace_has_the_samples():
    sample(["host", "busy"])
    clprof("export", "--format", "trace", "-o", "run.trace.json", "run.clprof")
    assert "work" in {event.get("name") for event in load_trace("run.trace.json") if event.get("cat") != "kernel"}


def test_the_rate_can_be_lowered_or_sampling_turned_off():
    sample(["host", "busy", 250], "--stack-rate", 10)
    assert min(row.total_ns for row in load().host_stacks if not row.blocked) >= 9e7
    for options in ["--stack-rate", 0], ["--detailed=0"]:
        assert "Stacks" not in sample(["host", "busy", 10], *options).err
        assert load().sampling == {"samples": None, "problem": None} and not load().host_functions


def test_idle_time_is_null_where_the_device_has_no_account():
    sample(["host", "busy"], "--sample-rate", 0.5)
    assert function(load(), "work").pick("idle_ns self_idle_ns startup_ns") == [None] * 3


def assert_one_line(result, words):
    assert result.err.count("Stacks were") == 1 and words in " ".join(result.err.split())
    assert words in load().sampling.problem and load().kernel("work").count == 2 and load().lost == 0


def test_a_process_that_cannot_reach_the_sampler_says_so():
    result = profiled(["host", "nothing"], driver="mock", env={"_CLPROF_SAMPLER": "clprof-gone"})
    assert_one_line(result, "another host")
    assert load().sampling.samples is None


def test_a_process_that_is_not_dumpable_is_left_alone():
    process = start_sampled(["host", "secretive"])
    wait_for_profile(lambda profile: profile.sampling.problem, "a problem")
    let_go(process)
    assert_one_line(process, "not dumpable")


def test_where_reading_a_process_is_forbidden_running_threads_are_still_sampled():
    assert_one_line(sample(["host", "busy"], also=[PARTS / "libyama.so"]), "ptrace_scope")
    assert function(load(), "work").idle_ns > 0


def test_a_process_in_a_pid_namespace_is_sampled_while_it_runs():
    need(["unshare", "-Urpf", "true"])
    result = clprof("run", "-o", "run.json", "unshare", "-Urpf", "host", "busy", driver="mock")
    assert_one_line(result, "PID namespace")
    assert function(load(), "work").idle_ns > 0


def test_the_program_outlives_a_fault_in_the_sampler():
    """libdw maps the program's debug file, and gets SIGBUS when that is cut short."""
    run(["objcopy", "--only-keep-debug", PARTS / "host", "app.debug"])
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", PARTS / "host", "app"])
    process = start_sampled(["./app", "waits_first"])
    wait_for_stack("await_go")
    os.truncate("app.debug", 0)
    assert let_go(process).kernel("work").count == 2 and "the sampler has failed" in process.err
