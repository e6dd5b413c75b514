/* The account, the verdict and each finding, on scripted times. bench/savings.py tries them on a real driver. */
#include "tests/end_to_end/harness.h"

SUITE(diagnosis);

static void script(const char *settings, const char *steps)
{
    run("%s on_mock profiled subject script %s", settings, steps);
    expect("account_adds_up");
}

static void flawed(const char *id, const char *verdict, const char *settings, const char *steps)
{
    script(settings, steps);
    expect_part("err", id);
    expect("(finding_ids[:2] | index(\"%s\") != null), (finding(\"%s\") | .recommendation != \"\", (.evidence | "
           "length) > 0)",
           id, id);
    if (verdict)
        expect(".verdict.bound | is(\"%s\")", verdict);
}

static void fixed(const char *id, const char *settings, const char *steps)
{
    script(settings, steps);
    expect("finding_ids | index(\"%s\") == null", id);
}

#define SLOW_DRIVER "MOCK_LATENCY_NS=200000"

Test(diagnosis, idle_time_goes_to_its_causes)
{
    script("MOCK_BUILD_NS=50000000",
           "host=1e8 launch=a,1e8 finish host=2e8 map host=3e8 unmap build=-DX pause host=1.5e8 resume "
           "launch=a,1e8 queue=1 after launch=b,1e6 finish");
    expect("(idle(\"startup\") | between(1e8; 1.9e8)), (idle(\"host_code\") | between(2e8; 2.9e8)), "
           "(idle(\"mapped_buffers\") | between(3e8; 3.9e8)),"
           "(idle(\"building_programs\") | between(1e8; 1.9e8)), (idle(\"paused\") | between(1.5e8; 2.4e8)), "
           "idle(\"unattributed\") < 1e6");
}

Test(diagnosis, waits_behind_earlier_commands_are_not_counted_twice)
{
    script("", "100{ launch=a,3e6 } finish");
    expect(".verdict.bound == \"kernel-bound\", .findings == [], (.verdict.kernel_gain_ns | near(3e8; 0.001)), "
           "idle(\"launch_latency\") < 1e7, idle(\"round_trip\") < 5e7");
}

Test(diagnosis, host_bound)
{
    flawed("host_bound", "host-bound", "", "100{ begin=step launch=a,1e6 finish host=4e6 end }");
    expect("finding(\"host_bound\") | (.estimated_saving_ns | between(3.9e8; 8e8)), (.place | test(\"after clFinish in "
           "scope step .* before clEnqueueNDRangeKernel\"))");
    fixed("host_bound", "", "100{ launch=a,5e6 host=4e6 } finish");
}

Test(diagnosis, cpu_fallback)
{
    flawed("cpu_fallback", "host-bound", "", "50{ launch=a,1e6 map host=5e6 unmap } finish");
    expect("finding(\"cpu_fallback\").place | test(\"after clEnqueueMapBuffer.* before clEnqueueUnmapMemObject\")");
    fixed("cpu_fallback", "", "map 50{ launch=a,1e6 finish host=5e6 } unmap finish");
}

Test(diagnosis, tiny_launches)
{
    flawed("tiny_launches", "launch-bound", SLOW_DRIVER, "2000{ launch=a,2000 after } finish");
    expect("kernel(\"a\") | .bottlenecks == [\"tiny_launches\"], (.recommendations | length) == 1");
    fixed("tiny_launches", SLOW_DRIVER, "2{ launch=a,2e8 } finish");
}

Test(diagnosis, sync_round_trips)
{
    flawed("sync_round_trips", "launch-bound", SLOW_DRIVER, "500{ launch=a,1e5 finish }");
    expect("finding(\"sync_round_trips\").estimated_saving_ns | between(1.8e8; 8e8)");
    fixed("sync_round_trips", SLOW_DRIVER, "500{ launch=a,1e5 } finish");
    fixed("sync_round_trips", "", "120{ launch=a,5e6 finish }");
}

Test(diagnosis, small_transfers)
{
    flawed("small_transfers", "launch-bound", SLOW_DRIVER, "launch=a 1000{ read=64 }");
    fixed("small_transfers", SLOW_DRIVER, "launch=a read=64000");
}

Test(diagnosis, transfer_bound)
{
    flawed("transfer_bound", "transfer-bound", "", "20{ write=4e7 launch=a,1e6 read=4e7 }");
    expect("finding(\"transfer_bound\").estimated_saving_ns | near(3.8e8; 0.02)");
    fixed("transfer_bound", "", "write=4e7 20{ launch=a,1e6 } read=4e7");
}

Test(diagnosis, repeated_builds)
{
    flawed("repeated_builds", "compile-bound", "MOCK_BUILD_NS=30000000", "10{ build= launch=a,1e6 finish }");
    expect(".builds.repeats == 10");
    fixed("repeated_builds", "MOCK_BUILD_NS=30000000", "10{ build=-DV=# launch=a,1e6 finish }");
}

Test(diagnosis, compile_stall)
{
    flawed("compile_stall", "compile-bound", "MOCK_BUILD_NS=40000000", "10{ build=-DV=# launch=a,1e6 finish }");
    fixed("compile_stall", "MOCK_BUILD_NS=40000000", "10{ launch=a,1e6 finish }");
    flawed("compile_stall", "compile-bound", "MOCK_LATENCY_NS=100000000", "5{ launch=a,1e6,1024,# finish }");
}

Test(diagnosis, object_churn)
{
    flawed("object_churn", NULL, "MOCK_ALLOCATION_NS=300000", "500{ alloc=4096 launch=a,1e5 finish free }");
    fixed("object_churn", "MOCK_ALLOCATION_NS=300000", "alloc=4096 500{ launch=a,1e5 finish } free");
}

Test(diagnosis, poor_work_group)
{
    flawed("poor_work_group", "kernel-bound", "", "20{ launch=a,1e7,4096,4 } finish");
    expect("finding(\"poor_work_group\").estimated_saving_ns | near(2e8 * 7 / 8; 0.001)");
    fixed("poor_work_group", "", "20{ launch=a,1e7,4096,64 } 20{ launch=b,1e7,4096,0 } finish");
}

Test(diagnosis, low_occupancy)
{
    flawed("low_occupancy", "kernel-bound", "", "20{ launch=a,1e7,128,64 } finish");
    fixed("low_occupancy", "", "20{ launch=a,1e7,512,64 } finish");
    fixed("low_occupancy", "", "unordered 4{ launch=a,2e8,128,64 } finish");
}

Test(diagnosis, memory_growth)
{
    run("on_mock profiled subject script 100{ alloc=1e6 launch=a,1e6 } finish");
    expect_part("err", "memory_growth");
    expect("finding(\"memory_growth\") | .estimated_saving_ns == null, .place != null");
    fixed("memory_growth", "", "100{ alloc=1e6 launch=a,1e6 free } finish");
    fixed("memory_growth", "", "100{ alloc=1e6 } 100{ launch=a,1e6 } finish");
}

Test(diagnosis, start_up_is_not_the_steady_state)
{
    script("", "host=3e8 write=100 host=3e8 50{ launch=a,4e6 } finish");
    expect(".verdict.bound == \"kernel-bound\", .findings == [], idle(\"startup\") >= 6e8");
}

Test(diagnosis, a_wait_for_a_user_event_is_a_dependency)
{
    run("need_pocl; profiled subject held_back");
    expect("account_adds_up, idle(\"dependencies\") >= 2.5e8");
}

Test(diagnosis, call_sites_look_past_opencl_hpp)
{
    run("for level in 0 2; do on_mock profiled wrapped-O$level 2>/dev/null; clprof report run.clprof >report; "
        "for mark in 'first launch' 'second launch'; do line=$(grep -n \"// $mark\" $ROOT/tests/loading/wrapped.cpp | "
        "cut -d: -f1); "
        "grep \"^demo::step (wrapped.cpp:$line) .* clEnqueueNDRangeKernel  *10 \" report || { cat report >&2; exit 1; "
        "}; done; done");
    expect("scope(\"step\").launches == 20");
}

Test(diagnosis, a_rebuilt_program_falls_back_to_module_and_offset)
{
    run("cp $BUILD/tests/wrapped-O2 app && on_mock profiled ./app && cp $BUILD/tests/wrapped-O0 app && clprof report "
        "run.clprof");
    expect_part("out", "app+0x");
    expect_no_part("out", "wrapped.cpp");
}
