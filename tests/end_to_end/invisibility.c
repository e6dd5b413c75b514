/* The program must see no difference. */
#include "tests/end_to_end/harness.h"

SUITE(invisibility);

Test(invisibility, queue_properties_and_times)
{
    expect_invisible("", "subject queues");
    expect("all_timed, launches >= 4");
}

Test(invisibility, vendor_keys_device_queues_and_later_changes)
{
    expect_invisible("on_mock", "subject queues all");
    expect("kernel(\"work\") | .count == 14, .time_ns.count == 14");
}

Test(invisibility, a_driver_that_refuses_the_flag)
{
    expect_invisible("MOCK_FAULT=refuses_profiling on_mock", "subject queues all");
    run("MOCK_FAULT=refuses_profiling on_mock profiled subject script 5{ launch=work } finish");
    expect("kernel(\"work\") | .succeeded == 5, .untimed == 5");
}

Test(invisibility, invalid_arguments)
{
    expect_invisible("", "subject invalid");
    expect("api(\"clEnqueueNDRangeKernel\").errors == 3, kernel(\"work\").failed == 2, (.losses | add) == 0");
}

Test(invisibility, errno_is_kept)
{
    run("CLPROF_MAX_CAPTURE=256K on_mock profiled subject keeps_errno");
    expect("launches == 30000");
}

Test(invisibility, objects_released_at_once_from_any_thread)
{
    expect_invisible("", "subject releases");
    expect_part("with", "101 destroyed");
    expect("all_timed, (counts | is([[\"other\", 20], [\"work\", 80]])), .memory.live_bytes == 0");
}

Test(invisibility, no_completed_event_outlives_the_context)
{
    run("on_mock profiled subject leftovers");
    expect_output("0 events alive\n");
    expect("kernel(\"work\").time_ns.count == 7");
}

Test(invisibility, callbacks_that_enqueue_and_set_user_events)
{
    run("profiled subject callbacks");
    expect("all_timed, (counts | is([[\"other\", 1], [\"work\", 40]]))");
}

Test(invisibility, closed_and_reused_descriptors)
{
    run("CLPROF_SAMPLE_INTERVAL=1ms on_mock profiled subject takes_descriptors && cat own*");
    expect_output("");
    expect("launches == 100005, .capture.timeline_end_reason == null");
    recover();
    expect_in("recovered.json", "launches == 100005");
}

Test(invisibility, another_folder_and_a_decimal_comma)
{
    run("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8 || exit 77; LOCPATH=$PWD LC_ALL=de_DE.UTF-8 CLPROF_SAMPLE_RATE=0.5 "
        "CLPROF_FORMAT=json,csv on_mock profiled subject moves");
    expect_output("0,5\n");
    expect("launches == 3005, .session.options.sample_rate == 0.5, (.api[0].time_ns.mean | type) == \"number\"");
    cr_expect_gt(file_bytes("run.csv"), 0);
}

Test(invisibility, the_programs_own_handlers)
{
    expect_invisible("on_mock", "subject handlers");
    expect_part("with", "SIGTERM was default");
    expect("launches == 3, .session.end_reason == \"exit\"");
}

Test(invisibility, a_closed_stderr_does_not_change_the_status)
{
    run("on_mock profiled subject script host=2e8 launch=work finish 2> >(true)");
    expect("launches == 1");
}

Test(invisibility, the_launch_path_neither_allocates_nor_locks)
{
    run("on_mock with_hardship counted 0 profiled subject steady");
    char *rest;
    cr_expect_gt(strtol(contents("out"), &rest, 10), 0, "the count must see the warm-up");
    cr_expect_eq(strtol(rest, NULL, 10), 0);
}

Test(invisibility, the_launch_path_calls_the_system_only_between_chunks)
{
    run("strace -o /dev/null true || exit 77; for n in 1000 301000; do "
        "on_idle strace -o calls$n -E LD_PRELOAD=$LIBRARY -E CLPROF_MAX_EVENTS=0 $BUILD/bench/load plain $n; done; "
        "test $(($(wc -l <calls301000) - $(wc -l <calls1000))) -lt $((12 * $(cat *.clprof | wc -c) / 65536))");
}
