"""Nothing is lost, however the program waits or ends."""

import ctypes
import mmap
import os
import random
import time
from pathlib import Path
from signal import SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGSEGV, SIGTERM

import pytest

from harness import (DRIVER_HAS_TIMER, KIB, MIB, clprof, files, load, needs_pocl, profiled, recover, run, script, start,
                     wait_until)
from profiles import only

FIVE = "5{ launch=work } finish"


def test_a_program_that_only_polls():
    profiled(["subject", "polls"], status=-SIGKILL)
    profile = recover()
    profile.assert_all_timed(DRIVER_HAS_TIMER)
    assert profile.launches == 50


def test_a_program_that_goes_quiet():
    process = start(script("5{ launch=work,1e6 } say=quiet await=go"), driver="mock", preload=True,
                    env={"CLPROF_POLL": 1})
    process.wait_for_output("quiet")
    wait_until(lambda: recover().kernel("work").succeeded == 5, "the launches to be seen")
    live = recover()
    assert live.kernel("work").time_ns.count == 5
    assert live.capture.running is True
    assert live.session.pick("finalized end_time") == [False, None]
    Path("go").touch()
    process.wait()


def test_a_command_that_waits_for_ever():
    assert "1 unfinished command" in profiled(["subject", "gated"]).err
    profile = load()
    assert profile.kernel("work").succeeded == 10
    assert profile.kernel("other").unfinished == 1
    assert only(profile.in_flight).name == "other"
    assert only(profile.in_flight).get("start_ns") is None


def test_a_command_that_fails_with_its_user_event():
    profiled(["subject", "gated", "fails"])
    assert load().kernel("work").succeeded == 10
    # Intel's runtime calls such a command complete, and gives it no start.
    gated = load().kernel("other")
    assert gated.failed + gated.unfinished + gated.untimed == 1
    assert gated.time_ns.count == 0


def test_ten_thousand_short_threads():
    def peak_kib(threads):
        # A process's peak starts at that of the one that forked it, which must be smaller than pytest.
        profiled(["subject", "short_threads", threads], driver="mock", env={"CLPROF_POLL": 1},
                 wrapper=["time", "-f", "%M", "-o", "peak"])
        return int(Path("peak").read_text())

    few_kib, many_kib = peak_kib(1000), peak_kib(10000)
    assert many_kib - few_kib < 6 * KIB
    assert os.path.getsize("run.clprof") < 3 * MIB
    profile = load()
    assert profile.kernel("work").time_ns.count == 10000
    assert len({event.thread for event in profile.events}) > 9000


def assert_ending(command, driver, status, reason, launches):
    run(command, driver=driver, status=status)
    profiled(command, driver=driver, status=status)
    profile = load()
    assert profile.session.pick("finalized end_reason") == [True, reason]
    assert profile.launches == launches
    assert all(row.succeeded == row.count for row in profile.commands)


@pytest.mark.parametrize("scenario, driver, status, reason, launches", [
    ("ends from_thread", "real", 3, "exit", 5),
    ("ends _exit", "real", 3, "_exit", 5),
    ("ends quick_exit", "real", 3, "_exit", 5),
    ("ends pthread_exit", "mock", 0, "exit", 7),
    ("works_at_exit", "mock", 0, "exit", 11),
])
def test_exits(scenario, driver, status, reason, launches):
    assert_ending(["subject", *scenario.split()], driver, status, reason, launches)


@needs_pocl
def test_opencl_in_exit_handlers_on_the_real_driver():
    profiled(["subject", "works_at_exit"])
    load().assert_all_timed()
    assert load().launches == 11


@pytest.mark.parametrize("command, status, reason", [
    pytest.param(script(f"{FIVE} signal=2"), -SIGINT, "SIGINT", id="SIGINT"),
    pytest.param(script(f"{FIVE} signal=15"), -SIGTERM, "SIGTERM", id="SIGTERM"),
    pytest.param(script(f"{FIVE} signal=1"), -SIGHUP, "SIGHUP", id="SIGHUP"),
    pytest.param(["subject", "ends", "handler_exits"], 2, "_exit", id="handler_exits"),
    pytest.param(["subject", "ends", "handler_dies"], -SIGINT, "SIGINT", id="handler_dies"),
])
def test_signals(command, status, reason):
    assert_ending(command, "real", status, reason, 5)


def start_storm(launches, **settings):
    """Starts four threads that launch without end, and returns once they have waited for that many launches.

    Returns the process, and the count of those launches, which it goes on raising.
    """
    for name in files("run.*"):
        os.remove(name)
    Path("waited").write_bytes(bytes(ctypes.sizeof(ctypes.c_long)))
    with open("waited", "r+b") as file:
        waited = ctypes.c_long.from_buffer(mmap.mmap(file.fileno(), 0))
    process = start(["subject", "crowd", 4, "1e9", "waited"], driver="mock", preload=True, **settings)
    while waited.value < launches:
        assert process.status is None, process.err
        time.sleep(0.0005)
    return process, waited


@pytest.mark.parametrize("seed", range(10))
def test_a_signal_in_the_middle_of_a_storm(seed):
    # When its alarm rings, "timeout" signals both its child and their group.
    process, _ = start_storm(random.Random(seed).randrange(1, 500_000), wrapper=["timeout", "--preserve-status", "600"])
    process.send(SIGALRM)
    process.wait(128 + SIGTERM)
    profile = load()
    assert (profile.session.end_reason, profile.lost) == ("SIGTERM", profile.losses.summarized)


@pytest.mark.parametrize("signal", [SIGABRT, SIGSEGV, SIGKILL], ids=lambda signal: signal.name)
def test_crashes_leave_the_capture_with_what_was_in_flight(signal):
    # The handler of PoCL's compiler takes the first.
    profiled(script(f"{FIVE} launch=other,1e12 2{{ signal={signal.value} }}"), status=-signal)
    assert not os.path.exists("run.json")
    profile = recover()
    assert profile.kernel("work").succeeded == 5
    assert only(profile.in_flight).name == "other"
    assert (profile.session.finalized, profile.capture.running) == (False, False)
    assert "not finalized" in clprof("report", "run.clprof").out


def test_which_kernel_hung():
    steps = script("launch=fine finish launch=hangs,1e12 launch=behind say=waiting finish")
    process = start(steps, driver="mock", preload=True, env={"CLPROF_POLL": 1}).wait_for_output("waiting")
    wait_until(lambda: "in clFinish" in clprof("report", "run.clprof").out)
    process.kill()
    report = clprof("report", "run.clprof").out
    assert "was in clFinish" in report
    assert "the oldest is hangs" in report
    profile = recover()
    assert only(profile.blocked_calls).name == "clFinish"
    assert [command.name for command in profile.in_flight] == ["hangs", "behind"]


def test_a_crash_inside_a_launch_names_the_kernel():
    profiled(script("launch=crashes"), driver="mock", status=-SIGSEGV)
    assert only(recover().blocked_calls).pick("name kernel") == ["clEnqueueNDRangeKernel", "crashes"]


def test_every_kind_of_wait_covers_its_commands():
    profiled(["subject", "waits_for_one"], driver="mock", status=-SIGKILL)
    profile = recover()
    assert [profile.kernel(name).succeeded for name in ("work", "other", "third")] == [1, 1, 1]
    assert profile.kernel("endless").unfinished == 100


def test_exec_keeps_both_captures():
    profiled(["subject", "ends", "exec"], driver="mock")
    assert load().counts == [("other", 1)]
    before = recover(only(files("run.*.clprof")))
    assert (before.kernel("work").succeeded, before.session.finalized) == (5, False)


@pytest.mark.parametrize("scenario, driver, launches", [
    ("forks_first", "real", [5, 7]),
    ("forks_later", "real", [6]),
    ("forks_later on", "mock", [6, 7]),
])
def test_one_profile_per_process_that_used_opencl(scenario, driver, launches):
    profiled(["subject", *scenario.split()], driver=driver, env={"CLPROF_OUTPUT": "files/"})
    profiles = [load(name) for name in files("files/*.json")]
    assert sorted(profile.kernels[0].succeeded for profile in profiles) == launches
    assert len({profile.session.correlation_id for profile in profiles}) == 1
    assert len({profile.session.id for profile in profiles}) == len(launches)


@needs_pocl
def test_the_drivers_linker_leaves_nothing():
    os.mkdir("cache")
    profiled(script(FIVE), env={"POCL_CACHE_DIR": Path("cache").absolute(), "CLPROF_OUTPUT": "files/"})
    assert len(files("files/*")) == 2


def test_sixteen_threads_lose_no_command():
    profiled(["subject", "crowd", 16, 500])
    profile = load()
    profile.assert_all_timed(DRIVER_HAS_TIMER)
    assert profile.counts == [("other", 4000), ("work", 4000)]
    assert profile.memory.live_bytes == 0


def test_a_driver_that_hangs_cannot_hold_up_the_exit():
    profiled(script(f"{FIVE} launch=other host=1e8"), driver="mock",
             env={"MOCK_FAULT": "hangs_other_threads", "CLPROF_POLL": 1})
    assert (load().kernel("work").succeeded, load().kernel("other").succeeded) == (5, 1)


def test_a_driver_whose_status_lags_behind_its_waits():
    profiled(script(f"{FIVE} signal=9"), driver="mock", env={"MOCK_FAULT": "late_status"}, status=-SIGKILL)
    assert recover().kernel("work").time_ns.count == 5


def test_a_blocking_write_that_returns_before_it_has_run_is_not_waited_for():
    """Intel's CPU runtime copies a little data aside, and lets the program go on."""
    result = profiled(script("launch=work,1e8 blocking_write=4 clock finish"), driver="mock", simulated_time=True,
                      env={"MOCK_FAULT": "copies_aside"})
    assert int(result.out) < 1e6 and load().devices[0].kernel_ns == 1e8


@pytest.mark.parametrize("limit", ["256K", "1GiB"])
def test_two_hundred_kills_at_random_moments(limit):
    dice, past_the_limit = random.Random(limit), 0
    for _ in range(100):
        process, waited = start_storm(dice.randrange(1, 100_000),
                                      env={"CLPROF_MAX_CAPTURE": limit, "CLPROF_MAX_EVENTS": 100})
        process.kill()
        profile = recover()
        recorded = sum(kernel.time_ns.count for kernel in profile.kernels)
        assert waited.value <= recorded <= waited.value + 400
        assert profile.capture.incomplete is False
        assert profile.losses.pick("orphans records") == [0, 0]
        past_the_limit += profile.capture.timeline_end_reason == "capture_limit"
    if limit == "256K":
        assert past_the_limit > 10, "too few kills came while the ring was in use"
