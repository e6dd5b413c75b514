/* Every kind of command is counted and timed, with true names, sizes and directions. */
#include "tests/end_to_end/harness.h"

SUITE(commands);

Test(commands, launches_are_counted_and_results_unchanged)
{
    expect_invisible("", "subject script 30{ launch=work launch=other,1000,128,32 } launch=other finish sum");
    expect("counts | is([[\"other\", 31], [\"work\", 30]])");
    expect("all_timed, .format == \"clprof-profile\", .session.finalized, .session.end_reason == \"exit\"");
    expect("kernel(\"other\").shapes | map([.global_size, .local_size, .count]) | sort | is([[[128], [32], 30], "
           "[[1024], [64], 1]])");
    expect("(api(\"clEnqueueNDRangeKernel\") | .count == 61, .errors == 0, .time_ns.count == 61), "
           "api(\"clFinish\").count == 1");
    expect(".host.inside_opencl_ns + .host.outside_opencl_ns == .session.elapsed_ns, (.events | length) == 62");
    if (driver_has_timer())
        expect("account_adds_up, (.events[] | [.call_ns, .queued_ns, .submit_ns, .start_ns, .end_ns] | . == sort and "
               ".[0] > 0)");
}

Test(commands, durations_are_the_drivers_own)
{
    run("on_mock profiled subject script 2000{ launch=a,#,1024 } 3{ launch=b,5000 } launch=b,9000 write=4000 finish");
    expect("kernel(\"b\").time_ns | [.count, .total, .min, .max, .mean, .stddev, .median, .p95] | is([4, 24000, 5000, "
           "9000, 6000, 2000, 5000, 9000])");
    expect("kernel(\"a\").time_ns | .total == 2001000, .min == 1, .max == 2000, (.mean | near(1000.5; 1e-9)), (.stddev "
           "| near(577.49; 1e-4)),"
           "(.median | near(1000; 0.01)), (.p95 | near(1900; 0.01)), (.p99 | near(1980; 0.01)), (.histogram | "
           "map(.[1]) | add) == 2000");
    expect(".devices[0].busy_ns | is(2001000 + 24000 + 2000)");
    expect(".transfers | only | .bytes == 4000, .bytes_per_second == 2e9");
    expect("kernel(\"b\") | .work_items_per_second | (.mean | near(4096 / 24e-6; 1e-9)), (.peak | near(1024 / 5e-6; "
           "1e-9))");
    expect("kernel(\"b\") | .span_ns >= 23990, .first_time < .last_time, .accelerator_type == \"gpu\", .backend == "
           "\"opencl\"");
}

Test(commands, buffers)
{
    run("profiled subject buffers");
    expect(
        "all_timed, (moved | is([[\"CopyBuffer\", \"device_to_device\", 300], [\"CopyBufferRect\", "
        "\"device_to_device\", 200],"
        "[\"FillBuffer\", \"none\", 400], [\"MapBuffer\", \"device_to_host\", 3000], [\"MapBuffer\", \"none\", 4000],"
        "[\"ReadBuffer\", \"device_to_host\", 200], [\"ReadBufferRect\", \"device_to_host\", 150],"
        "[\"UnmapMemObject\", \"host_to_device\", 6000], [\"UnmapMemObject\", \"none\", 1000],"
        "[\"WriteBuffer\", \"host_to_device\", 100], [\"WriteBufferRect\", \"host_to_device\", 100]]))");
}

Test(commands, migrations)
{
    run("profiled subject migrations");
    expect("all_timed, (moved | is([[\"MigrateMemObjects\", \"device_to_host\", 4096], [\"MigrateMemObjects\", "
           "\"host_to_device\", 5096]]))");
}

Test(commands, images)
{
    run("profiled subject images");
    expect("all_timed, (moved | is([[\"CopyBufferToImage\", \"device_to_device\", 200], [\"CopyImage\", "
           "\"device_to_device\", 120],"
           "[\"CopyImageToBuffer\", \"device_to_device\", 160], [\"FillImage\", \"none\", 240], [\"MapImage\", "
           "\"device_to_host\", 280],"
           "[\"ReadImage\", \"device_to_host\", 80], [\"UnmapMemObject\", \"host_to_device\", 280], [\"WriteImage\", "
           "\"host_to_device\", 40]]))");
    expect(".memory | .allocations == 3, .peak_bytes >= 3 * 4096, .live_bytes == 0");
}

Test(commands, svm)
{
    run("profiled subject svm");
    expect("all_timed, (moved | is([[\"SVMMap\", \"device_to_host\", 500], [\"SVMMemFill\", \"none\", 400], "
           "[\"SVMMemcpy\", \"device_to_device\", 300],"
           "[\"SVMMemcpy\", \"device_to_host\", 200], [\"SVMMemcpy\", \"host_to_device\", 100], [\"SVMUnmap\", "
           "\"host_to_device\", 500]]))");
    expect("(.memory | [.allocations, .peak_bytes, .live_bytes] | is([3, 34096, 0])), "
           "kernel(\"work\").memory_bytes.peak == 20000");
}

Test(commands, tasks_markers_and_barriers)
{
    run("profiled subject markers");
    expect("all_timed, (.events | map(.kind) | is([\"kernel\", \"marker\", \"barrier\", \"marker\"])), "
           "api(\"clEnqueueBarrier\").count == 1");
    expect(".events[0] | .global_size == [1], .local_size == [1]");
}

Test(commands, native_kernels)
{
    run("profiled subject native");
    expect("all_timed, (counts | is([[\"(native kernel)\", 1]]))");
}

Test(commands, allocations_follow_references_and_sub_buffers)
{
    run("profiled subject allocations");
    expect("(.memory | [.allocations, .peak_bytes, .live_bytes] | is([4, 134096, 500])), "
           "api(\"clCreateBuffer\").errors == 1");
}

Test(commands, bound_memory_counts_each_buffer_once)
{
    run("on_mock profiled subject arguments");
    expect("kernel(\"work\") | (.memory_bytes | .peak == 64096, .mean == 34096), (.metadata | .work_group_size == 256, "
           ".preferred_multiple == 32,"
           ".private_memory_bytes == 24), .memory_required_bytes == 64096 + 2000 + 512");
}

Test(commands, one_name_built_twice_has_two_rows)
{
    run("profiled subject script build=-DSALT=2 launch=work build=-DSALT=3 2{ launch=work } build=-DSALT=2 4{ "
        "launch=work } finish");
    expect(
        ".kernels | map([.count, (.metadata.build_options | test(\"SALT=2\"))]) | sort | is([[2, false], [5, true]])");
    expect_part("err", "work [-DSALT=2");
    expect_part("err", "work [-DSALT=3");
}

Test(commands, kernels_from_binaries)
{
    run("profiled subject binary");
    expect("all_timed, (counts | is([[\"other\", 2]])), .kernels[0].metadata.source_hash != null");
}

Test(commands, kernels_from_linked_programs)
{
    run("profiled subject linked");
    expect("all_timed, (counts | is([[\"third\", 2], [\"third\", 3]]))");
}

Test(commands, kernels_from_il_with_sycl_names)
{
    run("on_mock profiled subject il && clprof report run.json");
    expect(".kernels | map(.count) | sort | is([1, 2])");
    expect_part("out", "demo::VecAdd<float>");
}

Test(commands, cloned_kernels)
{
    run("profiled subject clones");
    expect("all_timed, (counts | is([[\"other\", 1], [\"third\", 1], [\"work\", 3]])), "
           "kernel(\"work\").memory_bytes.mean == 4096");
}

Test(commands, sub_devices_are_devices_of_their_own)
{
    run("profiled subject sub_devices");
    expect("all_timed, (.kernels | map(.count) | sort | is([1, 2])), (.kernels | map(.device) | unique | length) == 2");
}

Test(commands, each_platform_has_its_own_clock)
{
    run("mkdir both && cp $BUILD/tests/vendors/{real,mock}/* both && OCL_ICD_VENDORS=both profiled subject platforms");
    expect("(.devices | length) == 2, (.kernels | map(.count) | sort | is([1, 2])), (.devices | "
           "map(.peak_memory_bytes) | sort | is([4096, 8192]))");
    expect(".session.elapsed_ns as $all | .events[] | select(.start_ns) | .call_ns <= .start_ns, .end_ns <= $all");
}

Test(commands, failures_are_counted_by_error)
{
    run("on_mock profiled subject script 3{ launch=refused } 2{ launch=fails } launch=work finish");
    expect("kernel(\"refused\") | [.count, .failed, .success_rate, .errors[0].name, .time_ns.total] | is([3, 3, 0, "
           "\"CL_INVALID_WORK_GROUP_SIZE\", null])");
    expect("kernel(\"fails\") | [.count, .failed, .errors[0].name] | is([2, 2, \"CL_OUT_OF_RESOURCES\"])");
    expect("api(\"clEnqueueNDRangeKernel\").errors == 3, finding(\"failed_commands\").evidence.failed == 5, "
           "kernel(\"fails\").bottlenecks == [\"failed_commands\"]");
    expect_part("err", "failed_commands");
}

Test(commands, overlapping_commands_count_once_as_busy)
{
    run("on_mock profiled subject script unordered 20{ launch=a,1e9 } finish");
    expect("kernel(\"a\").time_ns.total == 2e10, (.devices[0].busy_ns | between(1e9; 1.5e9)), account_adds_up");
}

Test(commands, the_summary_fits_one_screen)
{
    run("on_mock profiled subject script 40{ begin=s# launch=$(printf 'k%%.0s' {1..200})#,1e5 write=# read=# map unmap "
        "end host=1e6 } finish");
    cr_expect_leq(count_lines("err"), 30);
    expect_output("");
    static const char *const parts[] = {"Wall time", "inside OpenCL calls", "Device 0 busy",     "Kernels",
                                        "Transfers", "API calls",           "Profile: run.json", "Capture: run.clprof"};
    for (size_t i = 0; i < LENGTH(parts); i++)
        expect_part("err", parts[i]);
    run("on_mock profiled subject script 40{ launch=$(printf 'k%%.0s' {1..200})# } finish 2>&1 | awk 'length > 100 { "
        "exit 1 }'");
}
