/* The CLPROF_ variables, sessions and snapshots. */
#include "tests/end_to_end/harness.h"

SUITE(options);

#define MIXED "on_mock profiled subject script 20{ launch=work write=100 alloc=100 } finish"

Test(options, the_session_describes_itself)
{
    run("CLPROF_SESSION_NAME=' night run ' CLPROF_CORRELATION_ID=abc CLPROF_METADATA='git=12ab, shape=3,4' " MIXED);
    expect(".session | .name == \"night run\", .correlation_id == \"abc\", .metadata == {git: \"12ab\", shape: "
           "\"3,4\"}, .start_time < .end_time,"
           "(.id | test(\"^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$\")), "
           ".options.max_events == 10000");
    expect(".processes | only | .command[1] == \"script\", .rank == null, .host != \"\"");
}

Test(options, output_paths)
{
    run("export CLPROF_QUIET=yes; for CLPROF_OUTPUT in '' a/b/run.json folder c/ 'd/%%n-%%h-%%r-%%p.json' e/x.clprof "
        "f/x.out; do export CLPROF_OUTPUT; " MIXED "; done; "
        "find . -name '*.*' -type f | sed \"s/$(hostname)/HOST/; s/[0-9][0-9]\\+/PID/\" | sort | xargs");
    expect_output("./a/b/run.clprof ./a/b/run.json ./c/clprof-subject-PID.clprof ./c/clprof-subject-PID.json "
                  "./clprof-subject-PID.clprof "
                  "./clprof-subject-PID.json ./d/subject-HOST-0-PID.clprof ./d/subject-HOST-0-PID.json ./e/x.clprof "
                  "./e/x.json ./f/x.clprof ./f/x.out "
                  "./folder/clprof-subject-PID.clprof ./folder/clprof-subject-PID.json\n");
    cr_expect_str_eq(contents("err"), "");
}

Test(options, a_bad_value_or_name_gets_one_line_and_the_default)
{
    run("CLPROF_QUIET=1 CLPROF_MAX_EVENTS=lots CLPROF_SAMPEL_RATE=1 CLPROF_KERNELS= " MIXED);
    cr_expect_eq(count_lines("err"), 2);
    expect_part("err", "CLPROF_MAX_EVENTS=lots: it takes a whole number");
    expect_part("err", "CLPROF_SAMPEL_RATE is not an option");
    expect("(.events | length) == 40");
}

Test(options, the_switches)
{
    run("CLPROF_KERNELS=off " MIXED);
    expect(".kernels == [], .transfers[0].count == 20, api(\"clEnqueueNDRangeKernel\").count == 20, "
           ".devices[0].utilization == null, .devices[0].idle_ns == null");
    run("CLPROF_MEMORY=No " MIXED);
    expect("launches == 20, .transfers == [], .memory.allocations == null, .devices[0].busy_ns == null, "
           ".devices[0].peak_memory_bytes == null");
    run("CLPROF_DETAILED=0 " MIXED);
    expect("kernel(\"work\").time_ns.total == 20000, .api == [], .sites == [], kernel(\"work\").memory_bytes.peak == "
           "null, .host.inside_opencl_ns == null, .devices[0].busy_ns > 0");
    run("CLPROF_SYSTEM=FALSE CLPROF_MAX_EVENTS=7 " MIXED);
    expect(".system_snapshots == [], (.events | length) == 7, .events_omitted == 33");
}

Test(options, pausing)
{
    run("CLPROF_ENABLED=0 on_mock profiled subject script launch=a alloc=1000 host=1e7 resume launch=b,3e6 pause "
        "launch=c finish");
    expect("(counts | is([[\"b\", 1]])), kernel(\"b\").time_ns.total == 3e6, .memory.allocations == 2, .host.paused_ns "
           ">= 1e7, idle(\"paused\") >= 1e7, account_adds_up");
}

Test(options, the_toggle_signal)
{
    run("CLPROF_TOGGLE_SIGNAL=sigusr2 profiled subject script launch=work finish signal=12 launch=other signal=12 "
        "launch=third finish");
    expect("counts | is([[\"third\", 1], [\"work\", 1]])");
}

Test(options, reset)
{
    run("on_mock profiled subject script begin=old launch=a end alloc=1000 host=5e8 launch=late,1e6 reset launch=b "
        "finish");
    expect("(counts | is([[\"b\", 1]])), .scopes == [], .memory.allocations == 0, .memory.live_bytes == 1000, "
           ".events[0].call_ns < 4e8, account_adds_up");
    recover();
    expect_in("recovered.json", "counts | is([[\"b\", 1]])");
}

Test(options, auto_stop)
{
    run("CLPROF_AUTO_STOP_AFTER=300ms on_mock profiled subject script launch=a finish await=run.json launch=b finish "
        "say=done");
    expect_output("done\n");
    expect_part("err", "Profile: run.json");
    expect("(counts | is([[\"a\", 1]])), .session.end_reason == \"auto_stop\", .session.elapsed_ns >= 3e8");
}

Test(options, sampling_keeps_counts_and_cannot_alias)
{
    run("CLPROF_SAMPLE_RATE=10%% on_mock profiled subject script 5000{ begin=step 9{ launch=a,100 } launch=b,1000 end "
        "} finish");
    expect_part("err", "are estimates");
    expect("kernel(\"a\") | .count == 45000, .succeeded + .unsampled == 45000, (.succeeded | near(4500; 0.15)), "
           ".estimated_total_ns == 4.5e6");
    expect("kernel(\"b\") | .count == 5000, (.succeeded | near(500; 0.3))");
    expect("(scope(\"step\") | .count == 5000, (.time_ns.count | near(500; 0.3)), .launches == 50000, .device_ns == "
           "null), .devices[0].utilization == null");
    expect("api(\"clEnqueueNDRangeKernel\").count == 50000");
}

Test(options, a_command_that_is_left_out_gets_no_event)
{
    run("CLPROF_SAMPLE_RATE=0 on_mock profiled subject leftovers");
    expect("kernel(\"work\") | .unsampled == 7, .estimated_total_ns == null");
}

Test(options, snapshots)
{
    run("CLPROF_SAMPLE_INTERVAL=20ms on_mock profiled subject script alloc=1e6 launch=a,4e8 finish host=4e8");
    expect(".system_snapshots | length >= 10, (.[] | .rss_bytes > 1e6, .threads == 1, .cpu_percent >= 0)");
    expect("[.system_snapshots[].devices[0]] | (map(.utilization) | min == 0, max == 1), (map(.allocated_bytes) | max "
           "== 1004096), (.[] | .temperature_celsius == null)");
}

Test(options, snapshots_thin_out_and_cover_the_run)
{
    run("CLPROF_SAMPLE_INTERVAL=1ms on_mock profiled subject script 3{ launch=a,1e9 } finish");
    expect("(.system_snapshots | length | between(256; 1024)), .system_snapshots[0].time_ns < 2e8, "
           ".system_snapshots[-1].time_ns > 3e9");
}

Test(options, nvml_readings)
{
    run("LD_LIBRARY_PATH=$BUILD/tests/nvml:$LD_LIBRARY_PATH MOCK_VENDOR=0x10de on_mock profiled subject script "
        "launch=a,5e8 finish");
    expect(".system_snapshots[-1].devices[0] | .temperature_celsius == 61, .power_watts == 212.5");
}

Test(options, hwmon_readings)
{
    run("unshare -rm true || exit 77; hwmon=pci/devices/0000:3b:00.0/hwmon/hwmon4; mkdir -p bus/$hwmon; echo 48500 "
        ">bus/$hwmon/temp1_input; "
        "echo 90000000 >bus/$hwmon/power1_average; export -f profiled; MOCK_VENDOR=0x1002 on_mock unshare -rm bash -c "
        "'mount --bind bus /sys/bus && profiled subject script launch=a finish'");
    expect(".system_snapshots[-1].devices[0] | .temperature_celsius == 48.5, .power_watts == 90");
}
