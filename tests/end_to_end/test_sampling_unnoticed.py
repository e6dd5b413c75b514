"""A program cannot tell that its stacks are sampled. Each test also shows that they were."""

import os
import shutil
from pathlib import Path

import pytest

from harness import PARTS, PYTHON, ROOT, files, load, need, recover, run, slow, start
from sampling import function, function_names, let_go, sample, stacks, start_sampled, wait_for_stack

SS_AUTODISARM = 1 << 31

# "setarch" makes the kernel give an old version, and so the timer counts user time only.
each_kernel = pytest.mark.parametrize("kernel", [[], ["setarch", "--uname-2.6"]], ids=["this", "old"])


def running_functions():
    return {name for frames in stacks(load(), blocked=False) for name in frames}


@each_kernel
def test_no_sleep_is_interrupted(kernel):
    assert sample([*kernel, "wary", "sleeps", 600]).out == "0 interruptions\n"
    # On an old kernel only the few ticks in user mode give a sample.
    assert kernel or any("sleeps" in frames for frames in stacks(load(), blocked=False))


def test_that_loop_does_notice_a_careless_timer():
    assert run(["wary", "sleeps_with_alarm", 100], driver="mock").out != "0 interruptions\n"


@slow
@each_kernel
def test_no_sleep_is_interrupted_in_a_minute(kernel):
    assert sample([*kernel, "wary", "sleeps", 40000]).out == "0 interruptions\n"


def test_no_wait_for_an_io_uring_is_interrupted():
    assert sample(["wary", "ring_by_libc", 400]).out == "0 interruptions\n"


def test_nor_is_one_where_liburing_is_loaded():
    Path("uring.c").write_text("void io_uring_queue_init(void) {}")
    run(["cc", "-shared", "-fPIC", "uring.c", "-o", "libring.so"])
    assert sample(["wary", "ring_directly", 400], also=[Path("libring.so").resolve()]).out == "0 interruptions\n"


def test_the_sampler_finds_a_ring_that_was_set_up_in_another_way():
    run(["wary", "ring_directly", 0], driver="mock")
    process = start_sampled(["wary", "ring_directly_later", 400])
    wait_for_stack("wait_for_ever")
    let_go(process)
    assert process.out == "0 interruptions\n"


@each_kernel
def test_signals_masks_and_handlers_are_the_programs_own(kernel):
    bare = run(["wary", "signals"], driver="mock").out
    assert "its own profiling signals: 1" in bare and sample([*kernel, "wary", "signals"]).out == bare
    assert function(load(), "with_all_blocked").total_ns > 0


@pytest.mark.parametrize("scenario, caller", [("full_stack", "fill_stack"), ("fiber", "in_fiber")])
def test_a_stack_with_no_room_for_a_signal_does_not_overflow(scenario, caller):
    sample(["wary", scenario])
    assert ["spin_in_place", caller] in [frames[:2] for frames in stacks(load(), blocked=False)]


def test_a_child_with_a_raised_stack_limit_is_not_read_beyond_its_stack():
    sample(["wary", "raises_stack_limit"])
    assert "in_fiber" in function_names(recover(*files("*.clprof")))


@pytest.mark.parametrize("size", [1 << 16, 8192])
def test_a_signal_stack_of_the_programs_own_stays_its_own(size):
    assert sample(["wary", "signal_stack", size]).out == "before: 2\nits own: 1, used: 1\n"
    assert {"with_signal_stack", "after_signal_stack"} <= running_functions()


def test_handlers_find_the_signal_stack_that_they_asked_for():
    bare = run(["wary", "handlers"], driver="mock").out
    assert "outer: on it 1, flags 1, the kernel agrees 1" in bare and sample(["wary", "handlers"]).out == bare
    assert {"outer_handler", "after_leaving"} <= running_functions() and load().sampling.problem is None


@pytest.mark.parametrize("scenario, later", [("freed_signal_stack",) * 2, ("stale_signal_stack", "guard_locals")])
def test_a_signal_stack_that_is_gone_but_still_set_is_not_written(scenario, later):
    sample(["wary", scenario])
    assert later in running_functions()


def test_nor_is_a_local_one_that_cannot_be_hidden():
    sample(["wary", "stale_signal_stack", SS_AUTODISARM])
    assert "lies within its own stack" in load().sampling.problem


def test_a_small_one_that_cannot_be_hidden_is_not_shared():
    sample(["wary", "small_signal_stack", SS_AUTODISARM])
    assert "too small to share" in load().sampling.problem
    assert "with_signal_stack" not in running_functions()


VANISHING = """
import ctypes, sys
sys.path.insert(0, sys.argv[1])
import shares
shares.open_device(1000)
ctypes.PyDLL(None).spin_beside_vanishing_state()
ctypes.CDLL(None).exit(0)
"""


@pytest.mark.parametrize("python", [PYTHON, *os.environ.get("TEST_PYTHONS", "").split()])
def test_the_state_of_a_python_thread_may_vanish_at_any_moment(python):
    sample([python, "-c", VANISHING, ROOT / "tests/sampling"], also=[PARTS / "libvanishing_state.so"])
    assert "spin_without_python" in running_functions()


def test_a_tick_during_exec_does_not_kill_the_next_program():
    sample(["wary", "execs", 200])
    assert function(load(), "execs").idle_ns > 0


def test_threads_that_end_give_their_timers_back():
    sample(["prlimit", "--sigpending=2000", "wary", "short_threads", 2500])
    assert load().sampling.problem is None and "last_thread" in function_names(load())


def test_gdb_can_attach():
    need(["gdb", "-nx", "-batch", "-ex", "run", "true"])
    process = start_sampled(["host", "waits_first"])
    pid = wait_for_stack("await_go").processes[0].pid
    debugger = start(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid, "-ex", "backtrace",
                      "-ex", "shell echo x >go &", "-ex", "continue"]).wait((0, 1))
    if "ptrace: Operation not permitted" in debugger.err:
        pytest.skip("Yama lets gdb attach only to its own children")
    assert "await_go" in debugger.out and "exited normally" in debugger.out and "received signal" not in debugger.out
    process.wait()
    assert function(load(), "work").total_ns > 0


@slow
def test_a_java_host():
    need(["javac", "-version"])
    home = Path(shutil.which("javac")).resolve().parents[1]
    run(["cc", "-g", "-shared", "-fPIC", f"-I{ROOT}", ROOT / "tests/sampling/binding.c", "-lOpenCL", "-o", "libcl.so"])
    result = sample([home / "bin/java", "-Djava.library.path=.", ROOT / "tests/sampling/Host.java"])
    assert result.out == "overflows 8, null pointers 8000, early wakes 0\n"
    assert load().sampling.problem is None and function(load(), "(generated code)").idle_ns > 0


@slow
def test_a_go_host():
    need(["go", "version"])
    run(["cc", "-g", "-shared", "-fPIC", f"-I{ROOT}", ROOT / "tests/sampling/binding.c", "-lOpenCL", "-o", "libcl.so"])
    run(["go", "build", "-o", "app", ROOT / "tests/sampling/host.go"],
        env={"CGO_ENABLED": 1, "CC": "cc", "CGO_LDFLAGS": f"-L{os.getcwd()} -Wl,-rpath,{os.getcwd()} -lcl"})
    assert sample(["./app"]).out == "recovered 8000, signals 1, profiled true\n"
    assert load().sampling.problem is None and function(load(), "main.compute").idle_ns > 0
