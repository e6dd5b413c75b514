"""Our work stays off the program's threads, and no count depends on our own threads keeping up."""

import signal
from pathlib import Path

import pytest

from harness import (BUILD, MIB, clprof, files, load, load_trace, need, profiled, recover, run, script, slow, start,
                     wait_until)
from profiles import only


@pytest.mark.parametrize("arguments", [[], ["first"]])
def test_every_call_works_on_a_16_kib_stack(arguments):
    profiled(script("launch=work finish"), driver="mock")
    # A driver that is linked directly needs no loader, which alone would overflow such a stack.
    profiled(["subject", "small_stack", *arguments], env={"LD_LIBRARY_PATH": BUILD / "tests/vendor", "CLPROF_BAD": 1})
    assert load("so_far.json").launches == load("part.json").launches == 5000
    assert len(files("part.*")) == 5 and load().launches == 7


@pytest.mark.parametrize("hardship", [None, "threads"])
def test_a_write_past_the_size_limit_is_a_status_and_no_signal(hardship):
    result = profiled(["subject", "batches", 1, 10000], driver="mock", hardship=hardship,
                      wrapper=["prlimit", f"--fsize={MIB}"])
    assert result.out == "write failed\n"
    assert not files("*.part")


def test_no_thread_starts_before_the_program_has_a_queue():
    need(["unshare", "-U", "true"])
    bare = run(["subject", "unshares"], driver="mock")
    assert "unshare: done" in bare.out
    assert profiled(["subject", "unshares"], driver="mock").out == bare.out
    assert load().launches == 3


@pytest.mark.parametrize("end, reason", [("exit", "exit"), ("_exit", "_exit"), ("wait", "SIGTERM")])
def test_a_program_with_no_queue_has_one_thread_and_still_gets_its_profile(end, reason):
    process = start(["subject", "has_no_queue", end], driver="mock", preload=True).wait_for_output("ready")
    if end == "wait":
        assert len(list(Path(f"/proc/{process.pid}/task").iterdir())) == 1
        process.send(signal.SIGTERM)
    process.wait(-signal.SIGTERM if end == "wait" else 0)
    assert "Profile: run.json" in process.err
    for profile in load(), recover():
        assert profile.session.end_reason == reason and profile.api("clGetPlatformIDs").count == 1


STEP = "begin=step 6{ launch=work,100 } launch=long,#,2048 write=400 launch=refused launch=fails finish end"
STEPS = 20000


def stall_during_a_storm(end, storm=f"{STEPS}{{ {STEP} }}", limit="1M"):
    """Stops the service thread, and runs far more than the capture has room for."""
    process = start(script(f"launch=work,100 finish say=up await=go {storm} say=done await=end {end}"),
                    driver="mock", preload=True, hardship="stalled", env={"CLPROF_MAX_CAPTURE": limit})
    process.wait_for_output("up")
    Path("stall").touch()
    wait_until(lambda: files("stalled"))
    Path("go").touch()
    return process.wait_for_output("done")


def assert_exact(profile):
    work, long = profile.kernel("work"), profile.kernel("long")
    assert work.pick("count succeeded unfinished") == [6 * STEPS + 1, 6 * STEPS + 1, 0]
    assert work.time_ns.pick("count total median") == [work.count, 100 * work.count, 100]
    assert long.time_ns.pick("count total min max") == [STEPS, STEPS * (STEPS + 1) // 2, 1, STEPS]
    assert 0 < long.time_ns.summarized < STEPS and long.wait_ns.count == STEPS
    assert sum(shape.count for shape in long.shapes) == sum(shape.time_ns.count for shape in long.shapes) == STEPS
    assert profile.kernel("refused").errors == [{"code": -54, "name": "CL_INVALID_WORK_GROUP_SIZE", "count": STEPS}]
    assert profile.kernel("fails").failed == STEPS
    assert only(profile.transfers).pick("count bytes") == [STEPS, 400 * STEPS]
    assert profile.api("clEnqueueNDRangeKernel").pick("count errors") == [9 * STEPS + 1, STEPS]
    assert profile.api("clFinish").time_ns.count == STEPS + 1
    step = profile.scope("step")
    assert step.pick("count launches transferred_bytes") == [STEPS, 8 * STEPS, 400 * STEPS]
    assert step.device_ns == 600 * STEPS + long.time_ns.total + only(profile.transfers).time_ns.total
    assert profile.lost == profile.losses.summarized > 0
    assert (profile.verdict.bound, profile.devices[0].busy_ns, profile.host.inside_opencl_ns) == (None, None, None)


def test_counts_and_totals_stay_exact_while_our_thread_is_stalled():
    process = stall_during_a_storm("")
    assert_exact(recover())
    Path("stall").unlink()
    Path("end").touch()
    assert "are in counts and totals only" in process.wait().err
    for profile in load(), recover(), recover("run.json"):
        assert_exact(profile)
    assert "the timeline lacks" in clprof("export", "-o", "run.trace.json", "run.clprof").err
    clprof("report", "--kernel", "long", "run.json")
    clprof("diff", "run.json", "run.clprof")


def test_and_after_a_kill():
    stall_during_a_storm("").kill()
    assert_exact(recover())
    assert not recover().capture.incomplete


@pytest.mark.parametrize("limit, rounds", [("256K", 200), ("1GiB", 700)])
def test_a_kill_while_our_thread_is_stalled_loses_no_end_and_no_allocation(limit, rounds):
    # Neither has a row of totals. At the default limit, what runs out is the part of the file that is ready for use.
    stall_during_a_storm("", f"{rounds}{{ 2000{{ launch=work,100 }} finish 100{{ alloc=64 free }} }}", limit).kill()
    profile = recover()
    assert not profile.capture.incomplete
    assert profile.kernel("work").time_ns.pick("count total") == [2000 * rounds + 1, 100 * (2000 * rounds + 1)]
    assert profile.memory.allocations - profile.memory.live_objects == 100 * rounds
    assert profile.lost == profile.losses.summarized > 0


def test_a_reset_forgets_the_totals_too():
    process = stall_during_a_storm("reset launch=after finish signal=9")
    Path("stall").unlink()
    Path("end").touch()
    process.wait(-signal.SIGKILL)
    profile = recover()
    assert profile.counts == [("after", 1)] and profile.lost == 0


def count_a_crowd(threads, launches, **env):
    result = profiled([BUILD / "bench/load", "plain", launches, threads], driver="idle", env=env,
                      wrapper=["/usr/bin/time", "-o", "peak_kib", "-f", "%M"])
    for profile in load(), recover():
        assert only(profile.kernels).pick("count succeeded") == [launches, launches], result.err
        # Now and then the idle driver makes up the same times for two commands, which are then not believed.
        assert launches - only(profile.kernels).time_ns.count == only(profile.kernels).untimed < launches / 1000
        assert profile.lost == profile.losses.summarized
    assert int(Path("peak_kib").read_text()) < 128 * 1024
    Path("run.clprof").unlink()


def test_two_hundred_threads_lose_no_launch_past_the_limit():
    count_a_crowd(200, 12_000_000, CLPROF_MAX_CAPTURE="16M")


@slow
def test_a_hundred_million_launches_from_two_hundred_threads():
    count_a_crowd(200, 100_000_000)


def test_more_than_4096_threads_alive_at_once():
    profiled(["subject", "threads_at_once", 4200], driver="idle")
    assert load().kernel("work").succeeded == 4200
    Path("run.clprof").unlink()


def test_the_fold_goes_on_while_a_session_is_written():
    process = start(["subject", "launches_while_writing", 1_000_000], driver="idle", preload=True, hardship="slow_html",
                    env={"CLPROF_MAX_CAPTURE": "1M"})
    process.wait_for_output("launched")
    Path("go").touch()
    process.wait()
    assert load().kernel("work").succeeded == 1_000_000


def test_a_sessions_timeline_reads_only_its_own_part_of_the_capture():
    need(["strace", "-o", "/dev/null", "true"])

    def blocks_read(sessions):
        wrapper = ["strace", "-f", "--seccomp-bpf", "-e", "trace=pread64", "-y", "-o", "calls"]
        profiled(["subject", "batches", sessions, 5000, "FORMAT=trace", f"OUTPUT={sessions}/"], driver="idle",
                 wrapper=wrapper, env={"CLPROF_SYSTEM": 0})
        last = load_trace(only([{"name": name} for name in files(f"{sessions}/*.{sessions}.trace.json")])["name"])
        assert sum(event.get("cat") == "kernel" for event in last) == 5000
        return Path("calls").read_text().count("run.clprof")

    assert blocks_read(32) < 6 * blocks_read(8)


@pytest.mark.parametrize("way", ["each", "last", "marker", "unordered", "other_queue"])
def test_what_a_callback_has_announced_survives_a_kill(way):
    profiled(["subject", "callback_waits", way], status=-signal.SIGKILL)
    profile = recover()
    assert profile.kernel("work").succeeded == 100 and profile.in_flight == []


def test_the_summary_prints_after_any_number_of_notices():
    result = profiled(["subject", "batches", 300, 1, "BOGUS=1"], driver="mock")
    assert result.err.count("cannot have the option BOGUS") == 300
    assert "Wall time" in result.err and "Profile: run.json" in result.err


def test_a_call_that_a_signal_interrupts_counts_as_inside_and_is_named():
    process = start(script("launch=hangs,1e12 finish"), driver="mock", preload=True)
    wait_until(lambda: files("run.clprof")
               and "in clFinish" in run(["clprof", "report", "run.clprof"], status=(0, 2)).out)
    blocked_ns = wait_until(lambda: sum(call.blocked_ns for call in recover().blocked_calls if call.blocked_ns > 2e8))
    process.send(signal.SIGTERM)
    assert "was in clFinish" in process.wait(-signal.SIGTERM).err
    for profile in load(), recover():
        call = only(profile.blocked_calls, name="clFinish")
        assert profile.host.inside_opencl_ns >= call.blocked_ns >= blocked_ns
        assert profile.processes[0].waiting_ns >= blocked_ns
