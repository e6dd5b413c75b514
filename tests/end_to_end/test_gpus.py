"""Invisible and right on every GPU driver, as tests/mock/gpu simulates them. All on simulated time."""

from signal import SIGKILL

import pytest
from pytest import approx

from harness import GPUS, gpu_report, load, recover, run, script, simulate

every_gpu = pytest.mark.parametrize("gpu", GPUS)

# The coarsest tick of any personality's clock.
TICK_NS = 1024
HOUR_NS = 3600e9
# A launch of this size fills any of the devices.
FULL = "1048576,256"


def profile_on(gpu, steps, **settings):
    simulate(steps, driver=f"gpu:{gpu}", **settings)
    return load()


def assert_no_side_effect(gpu, steps, slowdown=1.01):
    """Runs a script bare and then profiled, and returns the GPU's report of the second run. No "clock" step, nor the
    end, may come later than `slowdown` allows.

    The bare run has profiling turned on, as the program might have done itself, because on rusticl that alone changes
    how commands run and makes the program's own queries block.
    """
    # How long "called" takes depends on when the driver's thread gets to run, so no clock is read after it.
    command = f"{steps} clock called"
    bare_clocks = run(script(command), driver=f"gpu:{gpu}", simulated_time=True, env={"MOCK_PROFILE_ALL": 1}).out
    bare = gpu_report()
    clocks = simulate(command, driver=f"gpu:{gpu}").out
    report = gpu_report()
    excess = {name: f"{bare[name]} became {report[name]}" for name in ("flushes", "markers", "waits", "blocked_queries")
              if report[name] > bare[name]}
    for bare_ns, own_ns in zip(map(int, bare_clocks.split()), map(int, clocks.split()), strict=True):
        if own_ns > slowdown * bare_ns + 50_000:
            excess[f"the step at {bare_ns} ns"] = f"came at {own_ns} ns"
    assert not excess, str(excess)
    assert load().launches == bare.kernels
    return report


def true_durations(report, name):
    return [command.end_ns - command.start_ns for command in report.commands if command.name == name]


def assert_true(row, durations, may_be_untimed=False):
    """A row of the profile has these commands, which all took as long. It has no time that is not the true one."""
    assert row.pick("count succeeded") == [len(durations)] * 2
    assert row.time_ns.count + row.untimed == row.count
    assert may_be_untimed or row.untimed == 0
    if row.time_ns.count:
        assert row.time_ns.pick("min max") == approx([min(durations), max(durations)], abs=TICK_NS)


def assert_kernels_are_true(gpu):
    report, profile = gpu_report(), load()
    assert profile.kernels
    for kernel in profile.kernels:
        assert_true(kernel, true_durations(report, kernel.name), may_be_untimed=gpu == "clvk-uncalibrated")


# "host" of over 20 ms costs no real time. "nap" gives clprof's threads some while the device stands still.
PROGRAMS = {
    "pipelined": "5{ 200{ launch=a,1e5 host=8e4 } finish }",
    "flushes_now_and_then": "20{ 20{ launch=a,1e5 host=8e4 } flush } finish",
    "double_buffered": "launch=a,1e6 keep=1 flush 10{ launch=a,1e6 keep=2 flush wait=1 host=5e5 "
                       "launch=a,1e6 keep=1 flush wait=2 host=5e5 } finish",
    "waits_for_an_early_event": "launch=a,8e6 keep=1 flush host=1e5 launch=b,4e8 flush wait=1 clock finish",
    "waits_with_more_to_flush": "5{ launch=a,1e6 keep=1 flush wait=1 40{ launch=b,1e5 host=1e4 } wait=1 } finish",
    "waits_only_at_the_end": "20{ 100{ launch=a,3e5 } flush host=2.1e7 } finish",
    "polls": "10{ launch=a,1e6 keep=1 flush launch=b,2e6 flush poll=1 clock launch=c,1e5 host=5e5 } finish",
    "uses_callbacks": "10{ launch=a,1e6 callback flush launch=b,3e6 flush host=2e6 launch=c,1e5 } finish",
    "has_several_queues": "10{ queue=0 write=4e6 launch=a,1e6 keep=1 flush queue=2 20{ launch=c,1e5 host=5e4 } "
                          "queue=1 after=1 launch=b,1e6 read=4096 } queue=2 finish",
    "waits_for_a_user_event": "gate 40{ launch=a,1e5 } flush host=1e6 open host=1e6 40{ launch=a,1e5 } finish",
    "goes_quiet": "launch=a,1e6 launch=b,1e8 flush launch=c,1e6 host=2.1e7 nap=7e7 launch=a,1e6 finish",
}


@every_gpu
@pytest.mark.parametrize("program", PROGRAMS)
def test_no_flush_marker_or_wait_is_added_and_durations_are_true(program, gpu):
    assert_no_side_effect(gpu, PROGRAMS[program])
    assert_kernels_are_true(gpu)


@pytest.mark.parametrize("gpu", [gpu for gpu in GPUS if not gpu.startswith("clvk")])
def test_an_out_of_order_queue(gpu):
    assert_no_side_effect(gpu, "unordered 5{ write=4e7 20{ launch=a,1e5 host=8e4 } flush wait clock barrier } finish")
    assert_kernels_are_true(gpu)


@pytest.mark.parametrize("gpu", [gpu for gpu in GPUS if gpu != "amd"])
def test_the_exit_does_not_wait_for_what_still_runs(gpu):
    # On AMD the program's own release of its queue waits.
    profile = profile_on(gpu, "launch=a,1e6 launch=b,5e9 flush host=2.1e7")
    assert gpu_report().blocked_ns < 1e6
    assert profile.kernel("b").pick("count unfinished") == [1, 1]


@every_gpu
@pytest.mark.parametrize("verdict, steps", [
    ("kernel-bound", f"100{{ launch=a,3e6,{FULL} }} finish"),
    ("host-bound", f"10{{ launch=a,1e6,{FULL} finish host=2.1e7 }}"),
    ("transfer-bound", f"10{{ write=4e7 launch=a,1e6,{FULL} read=4e7 }}"),
], ids=["kernel", "host", "transfer"])
def test_the_verdict_is_the_scripted_one(verdict, steps, gpu):
    profile = profile_on(gpu, steps)
    profile.assert_account_adds_up()
    assert_kernels_are_true(gpu)
    for row in profile.transfers:
        name = "(read)" if row.operation == "clEnqueueReadBuffer" else "(write)"
        assert_true(row, true_durations(gpu_report(), name))
    if profile.kernel("a").untimed:
        assert profile.verdict.bound in (None, verdict)
        return
    assert profile.verdict.bound == verdict
    assert profile.devices[0].clock.conflicts == 0
    assert profile.finding_ids == {"kernel-bound": []}.get(verdict, [verdict.replace("-", "_")])


WAITS = {
    "finish": "finish",
    "wait": "wait",
    "blocking_read": "read=4",
    "poll": "flush poll",
    "callback": "callback flush called",
    "another_queue": "flush queue=1 after launch=b finish",
    "wait_with_more_behind": "keep=1 flush host=1e5 launch=b,1e8 flush wait=1",
}


@every_gpu
@pytest.mark.parametrize("wait", WAITS)
def test_what_was_waited_for_survives_sigkill(wait, gpu):
    simulate(f"20{{ launch=a,1e5 }} {WAITS[wait]} signal={SIGKILL:d}", driver=f"gpu:{gpu}", status=-SIGKILL)
    assert_true(recover().kernel("a"), [1.2e5 if gpu == "mali" else 1e5] * 20, gpu == "clvk-uncalibrated")


@every_gpu
def test_held_events_stay_bounded_in_a_program_that_never_waits(gpu):
    # The host sets the pace here, and each of clprof's readings of the simulated clock takes time.
    report = assert_no_side_effect(gpu, "300{ 500{ launch=a,1000 } host=2.1e7 } finish", slowdown=1.05)
    assert report.peak_held_events < 70_000
    assert report.held_events == 0
    kernel, not_asked = load().kernel("a"), load().devices[0].not_asked
    assert (not_asked > 0) == (gpu in ("amd", "intel", "rusticl", "unknown"))
    assert kernel.pick("count succeeded unsampled") == [150_000, 150_000 - not_asked, not_asked]
    if gpu != "clvk-uncalibrated":
        assert kernel.time_ns.count == kernel.succeeded >= 65_536
        assert kernel.time_ns.pick("min max") == approx(true_durations(report, "a")[:1] * 2, abs=TICK_NS)


def test_many_queues_that_are_never_waited_for_share_the_events_that_are_held():
    queues = range(20)
    launches = " ".join(f"queue={queue} launch=a,1000" for queue in queues)
    waits = " ".join(f"queue={queue} finish" for queue in queues)
    report = assert_no_side_effect("intel", f"5000{{ {launches} }} {waits}", slowdown=2)
    assert (report.peak_held_events, report.held_events) == (approx(65_536, abs=40), 0)
    kernel, not_asked = load().kernel("a"), load().devices[0].not_asked
    assert kernel.pick("count succeeded unsampled") == [100_000, 100_000 - not_asked, not_asked]
    assert kernel.time_ns.count == approx(65_536, abs=40)


@every_gpu
def test_a_failed_command_is_counted_and_has_no_time(gpu):
    profile = profile_on(gpu, "launch=a,1e5 finish launch=fails,1e5 finish")
    assert profile.kernel("fails").pick("count failed") == [1, 1]
    assert profile.kernel("fails").time_ns.count == 0
    assert profile.kernel("a").succeeded == 1


def test_intel_a_query_does_not_wait_for_the_whole_queue():
    # The host is a little faster than the device, so each wait for the queue would leave the device idle afterwards.
    report = assert_no_side_effect("intel", f"20{{ 25{{ launch=a,1e6,{FULL} }} host=2.1e7 }} finish")
    assert report.blocked_queries == 0
    assert load().verdict.bound == "kernel-bound"
    assert load().findings == []


def test_rusticl_a_short_wait_does_not_last_until_the_next_kernel_ends():
    waited_ns = int(simulate("launch=a,8e6 keep=1 flush launch=b,4e8 flush wait=1 clock finish",
                             driver="gpu:rusticl").out)
    assert waited_ns == approx(8e6, rel=0.02)
    assert load().idle_ns.host_code < 1e6


def test_amd_no_marker_drains_the_device():
    profile_on("amd", "10{ 100{ launch=a,1e5 host=1e4 } finish }")
    report = gpu_report()
    assert report.markers == 11  # the last is for the release of the queue
    drains = sum(later.start_ns > earlier.end_ns for earlier, later in zip(report.commands, report.commands[1:]))
    assert drains == 9
