/* Programs that we did not write give the same results, and our counts equal those in PoCL's own log. */
#include "tests/end_to_end/harness.h"

SUITE(programs);

static void expect_true_profile(const char *command, const char *filter)
{
    run("need_pocl; export XDG_CACHE_HOME=$BUILD/tests/cache OPENCV_OPENCL_DEVICE=:CPU:0; %s | %s >bare && "
        "POCL_TRACING=text POCL_TRACING_OPT=$PWD/pocl.log profiled %s | %s >with && test -s bare && diff bare with >&2",
        command, filter, command, filter);
    run("sed -n 's/.* complete | .*name=//p' pocl.log | sort | uniq -c | awk '{ print $2, $1 }' >theirs; rm pocl.log; "
        "test -s theirs && "
        "jq -r '.kernels | group_by(.name)[] | \"\\(.[0].name) \\(map(.count) | add)\"' run.json | sort | diff - "
        "theirs >&2");
    expect("all_timed, account_adds_up");
}

/* These take minutes, so they run only when SLOW_TESTS is set. */
static void only_if_slow_tests_are_wanted(void)
{
    if (!getenv("SLOW_TESTS"))
        cr_skip_test("set SLOW_TESTS=1 to run it");
}

#define WITHOUT_FIGURES "tr -d 0-9."

Test(programs, pyopencl)
{
    expect_true_profile("$PYTHON $ROOT/examples/conjugate_gradient.py", "cat");
    run("cd $BUILD/tests && export XDG_CACHE_HOME=$PWD/cache && cd - && profiled $PYTHON "
        "$ROOT/examples/conjugate_gradient.py");
    expect("launches > 3000, (finding_ids | index(\"tiny_launches\") != null)");
}

Test(programs, a_keyboard_interrupt_in_python)
{
    run_fails(130,
              "on_mock profiled env --default-signal $PYTHON -c 'import pyopencl, signal; pyopencl.get_platforms()\n"
              "try: signal.raise_signal(2)\nfinally: print(\"cleaned up\")'");
    expect_output("cleaned up\n");
    expect(".session.end_reason == \"SIGINT\"");
}

Test(programs, opencv)
{
    expect_true_profile("$PYTHON $ROOT/examples/image_pipeline.py", "cat");
    expect("finding(\"cpu_fallback\").estimated_saving_ns > 0");
}

Test(programs, clpeak_latency)
{
    expect_true_profile("clpeak --kernel-latency", WITHOUT_FIGURES);
}

Test(programs, clblast)
{
    expect_true_profile("clblast_test_xaxpy -precision 32 -q", "grep -a -e passed -e failed");
}

Test(programs, clpeak_compute)
{
    only_if_slow_tests_are_wanted();
    expect_true_profile("clpeak --compute-sp", WITHOUT_FIGURES);
    expect(".verdict.bound == \"kernel-bound\", (.session.elapsed_ns as $all | [.findings[] | "
           "select(.estimated_saving_ns > 0.1 * $all) | .id] | is([]))");
}

Test(programs, hashcat)
{
    only_if_slow_tests_are_wanted();
    expect_true_profile("env XDG_DATA_HOME=$PWD hashcat -D 1 --force --quiet --potfile-disable -m 0 -a 3 "
                        "e2fc714c4727ee9395f324cd2e7f331f ?l?l?l?l",
                        "cat");
    expect_part("with", "abcd");
}
