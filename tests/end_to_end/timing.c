/* No wrong number, whatever the driver's clock does. */
#include "tests/end_to_end/harness.h"

SUITE(timing);

Test(timing, bad_times_are_counted_as_untimed)
{
    static const char *const faults[] = {"zero", "identical", "unwritten", "backwards"};
    for (size_t i = 0; i < LENGTH(faults); i++) {
        run("MOCK_FAULT=%s on_mock profiled subject script 5{ launch=work } write=100 finish", faults[i]);
        expect_part("err", "6 commands are untimed");
        expect("(commands[] | .untimed == .count, .succeeded == .count, .time_ns.count == 0, .time_ns.mean == null), "
               "(.events[] | .start_ns == null)");
        expect(".devices[0].busy_ns == null, .devices[0].idle_ns == null, "
               "finding(\"unreliable_timing\").evidence.untimed == 6");
    }
}

Test(timing, a_duration_survives_a_missing_queued_time)
{
    run("MOCK_FAULT=no_queued on_mock profiled subject script 5{ launch=work } finish");
    expect("(kernel(\"work\") | .time_ns.total == 5000, .wait_ns.count == 0), (.events[] | .queued_ns == null, "
           ".start_ns >= .call_ns)");
}

Test(timing, durations_that_the_hosts_clock_contradicts_stay_and_are_flagged)
{
    run("MOCK_DRIFT_PPM=9000000 on_mock profiled subject script 5{ launch=work,1e6 finish }");
    expect("kernel(\"work\").time_ns.total == 5e7, finding(\"unreliable_timing\").evidence.clock_conflicts > 0");
    run("MOCK_DRIFT_PPM=-900000 on_mock profiled subject script 5{ launch=work,1e6 finish }");
    expect("finding(\"unreliable_timing\").evidence.clock_conflicts > 0");
}

/* The subject prints true times. Python does the sums, since jq's numbers are too coarse for a clock that old. */
static void compare_clocks(const char *command)
{
    run("%s subject clocks >truth && $PYTHON $ROOT/tests/end_to_end/clock_error.py run.json truth >error.json",
        command);
    expect_in("error.json", ".commands == 60, .outside_their_bounds == 0, (.worst_ns | between(0; 20000))");
}

Test(timing, a_drifting_clock_with_its_own_epoch)
{
    for (int timer = 0; timer < 2; timer++) {
        setenv("MOCK_TIMER", timer ? "1" : "0", true);
        compare_clocks(timer ? "MOCK_DRIFT_PPM=-200 on_mock profiled"
                             : "MOCK_DRIFT_PPM=200 MOCK_EPOCH_NS=1798000000000000000 on_mock profiled");
        expect(".devices[0].clock | (.drift_ppm - %d | between(-20; 20)), .method == \"%s\", .conflicts == 0",
               timer ? -200 : 200, timer ? "device_timer" : "commands");
        expect_in("error.json", ".worst_ns <= .stated_ns");
    }
}

Test(timing, pocls_true_offset)
{
    compare_clocks("need_pocl; profiled");
    expect(".devices[0].clock | .method == \"host_clock\", .uncertainty_ns > 0");
}

static void run_noise(const char *kind, double sigma, int launches)
{
    run("CLPROF_MAX_EVENTS=0 on_mock profiled subject noise %s %g 200 %d", kind, sigma, launches);
}

#define SHARE(direction) "[.kernels[] | select(.trend.direction == \"" direction "\")] | length / 200"

Test(timing, steady_noise_is_stable_and_has_no_anomalies)
{
    static const char *const kinds[] = {"normal", "lognormal"};
    for (int i = 0; i < 4; i++) {
        run_noise(kinds[i % 2], i < 2 ? 0.05 : 0.25, 1000);
        expect("(" SHARE("stable") " | between(0.99; 1)), ([.kernels[].anomaly_count] | add | between(0; 19))");
    }
    expect(".kernels[] | (.estimated_time_ns | near(2000; 0.2)), (.trend.confidence | between(0; 1))");
}

Test(timing, drifts_and_steps_are_found)
{
    for (int i = 0; i < 4; i++) {
        run_noise(i % 2 ? "drift" : "step", i < 2 ? 0.05 : 0.25, 1000);
        expect(SHARE("degrading") " | between(0.99; 1)");
    }
}

Test(timing, spikes_are_found)
{
    run_noise("spikes", 0.25, 1000);
    expect("([.kernels[].anomalies[] | select(.duration_ns > 7000)] | length | between(1980; 2000)), (" SHARE(
        "stable") " | between(0.99; 1))");
    expect(".kernels[0].anomalies[0] | (.expected_ns | near(2000; 0.25)), .time_ns > 0, .severity != \"low\"");
}

Test(timing, a_growing_problem_is_no_slowdown)
{
    run("on_mock profiled subject script launch=work,1e6,1024 100{ launch=work,1000,1024 } 100{ launch=work,4000,4096 "
        "} 100{ launch=work,16000,16384 } finish");
    expect("kernel(\"work\") | .trend.direction == \"stable\", .anomalies == [], .estimated_time_ns == 16000");
}
