/* clprof diff, on scripted times. bench/gate.py measures its error rates on a real driver. */
#include "tests/end_to_end/harness.h"

SUITE(diff);

/* One run for each duration of kernel "a". */
static void record(const char *folder, const char *durations, const char *more)
{
    run("for ns in %s; do CLPROF_OUTPUT=%s/ on_mock profiled subject script 50{ launch=a,$ns launch=steady,500 %s } "
        "finish; done",
        durations, folder, more);
}

Test(diff, a_change_must_pass_the_threshold_and_the_noise)
{
    record("base", "1000 1010 990 1005 995", "");
    record("slower", "1150 1160 1140 1155 1145", "");
    record("slightly", "1030 1040 1020 1035 1025", "");
    record("noisy", "700 1600 900 1500 1100", "");
    run_fails(1, "clprof diff base slower");
    expect_part("out", "REGRESSED");
    expect_part("out", "+15.0%");
    run("clprof diff --threshold 20%% base slower && clprof diff base slightly && clprof diff base base");
    run_fails(1, "clprof diff --threshold 0.01 base slightly");
    run("clprof diff base noisy");
    expect_part("out", "within noise");
    run("clprof diff --format json slower base >diff.json");
    expect_in("diff.json", ".regression == false, .base_runs == 5, (.rows[0] | .name == \"a\", .verdict == "
                           "\"improved\", .global_size == [1024], .change_low < .change, .change < .change_high)");
}

Test(diff, added_removed_and_scopes)
{
    record("base", "1000 1000", "launch=old begin=s host=1e5 end");
    record("new", "1000 1000", "launch=new begin=s host=1e6 end");
    run_fails(1, "clprof diff --format markdown base new");
    expect_part("out", "| scope s | - |");
    expect_part("out", "| added |");
    expect_part("out", "| removed |");
}

Test(diff, sizes_are_compared_apart_and_a_new_local_size_with_the_old)
{
    record("base", "1000 1000", "launch=b,1000,4096,64 launch=b,100,64,64");
    record("new", "1000 1000", "launch=b,2000,4096,1 9{ launch=b,100,64,64 }");
    run_fails(1, "clprof diff --format json base new >diff.json");
    expect_in("diff.json", "[.rows[] | select(.name == \"b\") | [.global_size[0], .verdict]] | is([[4096, "
                           "\"regressed\"], [64, \"unchanged\"]])");
}

Test(diff, single_runs_other_devices_and_too_little_data)
{
    run("CLPROF_OUTPUT=a.json on_mock profiled subject script 100{ launch=a,1000 } launch=once,1000 finish; "
        "CLPROF_OUTPUT=b.json MOCK_OTHER_DEVICE=1 on_mock profiled subject script 100{ launch=a,1500 } "
        "launch=once,9000 finish");
    run_fails(1, "clprof diff a.json b.clprof");
    expect_part("out", "1 regression");
    expect_part("out", "too little data");
    expect_part("out", "The devices differ");
    expect_part("out", "one run a side");
    run_fails(2, "clprof diff a.json missing");
}

Test(diff, one_correlation_id_is_one_run)
{
    setenv("CLPROF_CORRELATION_ID", "job", true);
    record("ranks", "1000 1000 1000", "");
    run("clprof diff --format json ranks ranks >diff.json");
    expect_in("diff.json", ".base_runs == 1");
}
