/* Limits and failures of our own degrade the profile, and never the program. */
#include "tests/end_to_end/harness.h"

SUITE(limits);

#define STORM "subject script 1000{ 200{ launch=work,100 } finish } "

Test(limits, statistics_go_on_past_the_capture_limit)
{
    run("CLPROF_MAX_CAPTURE=16M on_idle profiled $BUILD/bench/load plain 3000000 2");
    expect_part("err", "The timeline ends at");
    cr_expect_leq(file_bytes("run.clprof"), 16 * MIB);
    expect(".kernels[0].time_ns.count == 3000000, .capture.timeline_end_reason == \"capture_limit\", "
           ".capture.timeline_end_ns < .session.elapsed_ns");
    recover();
    run("diff <(jq -c '[.kernels[], .api[] | [.name, .count, .time_ns.total, .time_ns.p99]]' run.json recovered.json | "
        "uniq | wc -l) <(echo 1)");
}

Test(limits, and_after_a_crash_with_the_whole_account)
{
    run_fails(137, "CLPROF_MAX_CAPTURE=1M on_mock profiled " STORM "host=3e8 launch=work,100 finish signal=9");
    recover();
    expect_in("recovered.json", "(kernel(\"work\").time_ns | .count == 200001, .total == 20000100), "
                                ".capture.timeline_end_reason == \"capture_limit\"");
    expect_in("recovered.json",
              "account_adds_up, idle(\"host_code\") >= 3e8, idle(\"unattributed\") < 0.02 * .session.elapsed_ns");
}

Test(limits, a_running_process_past_the_limit_can_be_read)
{
    run("CLPROF_MAX_CAPTURE=4M on_mock profiled subject crowd 2 1e9 & until clprof report run.clprof 2>/dev/null | "
        "grep -q 'timeline ends'; do sleep 0.05; done; "
        "for i in $(seq 20); do clprof report --format json run.clprof | jq '[.kernels[].count] | add'; done >counts; "
        "pkill -P $!; wait; sort -cnu counts && wc -l <counts");
    expect_output("20\n");
}

/* Two threads on one core leave the fold far behind, so most of the capture waits for it at some time. */
Test(limits, memory_stays_small_at_twenty_million_launches)
{
    run("taskset -cp $(taskset -cp $$ | grep -o '[0-9]*$') $$ >/dev/null; "
        "peak() { on_idle \"$@\" $(type -P time) -f %%M $BUILD/bench/load plain 20000000 2 2>&1; }; "
        "echo $(($(CLPROF_QUIET=1 peak profiled) - $(peak))); rm run.clprof");
    cr_expect_lt(strtol(contents("out"), NULL, 10), 32 * KIB);
    expect("launches == 20000000");
}

static void expect_one_complaint(const char *cause)
{
    expect_part("err", "Kernels");
    expect_part("err", cause);
    run("grep -c 'cannot write' said");
    expect_output("1\n");
}

Test(limits, the_disk_fills)
{
    run("on_mock with_hardship disk 500000 profiled " STORM "2>&1 | tee said >&2");
    expect_one_complaint("No space left");
    expect("launches == 200000, .capture.timeline_end_reason == \"disk\"");
    recover();
    expect_in("recovered.json", ".capture.incomplete, (launches | between(1000; 199999))");
}

Test(limits, a_real_disk_that_is_too_small)
{
    run("mkdir small; unshare -rm true || exit 77; export -f profiled; CLPROF_OUTPUT=small/run.json on_mock unshare "
        "-rm bash -c "
        "'mount -t tmpfs -o size=600k none small && profiled " STORM "' 2>&1 | tee said >&2");
    expect_one_complaint("No space left");
}

Test(limits, a_file_size_limit)
{
    run("(ulimit -f 300; on_mock profiled " STORM "say=done) 2>&1 | tee said >&2; ls");
    expect_no_part("out", ".part");
    expect_part("err", "done");
    expect_one_complaint("File too large");
}

Test(limits, a_read_only_folder)
{
    run("on_mock with_hardship read_only 0 profiled " STORM "2>&1 | tee said >&2");
    expect_part("err", "200,000");
    expect_one_complaint("Read-only");
}

Test(limits, the_capture_is_deleted_under_us)
{
    run("on_mock profiled subject script say=started await=go 100{ 200{ launch=work,100 } finish } >said & await "
        "started said; rm run.clprof; touch go; wait $!");
    expect("launches == 20000");
}

Test(limits, memory_runs_out_at_any_point)
{
    run("for after in $(seq 0 3 420); do rm -f run.*; CLPROF_FORMAT=json,text,csv,trace,html on_mock with_hardship "
        "memory $after profiled "
        "subject script 3{ begin=s# launch=k# map unmap alloc=100 end } finish say=done >said && grep -q done said || "
        "{ echo $after >&2; exit 1; }; "
        "test ! -e run.json || jq -e .format run.json >/dev/null || exit 1; done");
    run("on_mock with_hardship memory 400 profiled subject script 2000{ launch=k# } finish");
    run("clprof report --format json run.clprof >recovered.json");
    expect_in("recovered.json", "(.losses | add) > 0");
}

Test(limits, no_thread_can_be_started)
{
    run("on_mock with_hardship threads 0 profiled " STORM);
    expect_part("err", "cannot start a thread");
    expect("launches == 200000");
}

Test(limits, a_million_work_sizes_are_pooled)
{
    run("on_idle profiled $BUILD/bench/load sizes 1000000");
    expect(".kernels | only | (.shapes | length) == 129, (.shapes | map(.count) | add) == 1000000, (.shapes[0] | "
           ".pooled, .global_size == null)");
}

Test(limits, a_million_scope_names_are_pooled)
{
    run("on_mock profiled subject script 1e6{ begin=name# end }");
    expect("(.scopes | length) <= 8193, (.scopes | map(.count) | add) == 1000000, scope(\"(other scopes)\").count > "
           "990000, .losses.pooled > 0");
}

Test(limits, too_many_kernels_are_pooled)
{
    run("CLPROF_FORMAT=text on_mock profiled subject script 17000{ launch=k#,1 } finish; grep 'other kernels' run.txt");
    expect_part("out", " 616 ");
}

Test(limits, several_processes_with_one_output_path)
{
    run("for i in 1 2 3 4 5 6 7 8; do on_mock profiled subject script $i{ launch=work } finish host=${i}e7 & done; "
        "wait; "
        "on_mock profiled subject script 9{ launch=work } finish; jq -sc 'map(.kernels[0].count) | sort' *.json; ls "
        "*.clprof | wc -l");
    expect_output("[1,2,3,4,5,6,7,8,9]\n9\n");
    expect("launches == 9");
}

Test(limits, the_name_never_holds_a_stale_profile)
{
    run("on_mock profiled subject script launch=work finish; old=$(jq .processes[0].pid run.json); rm run.clprof; "
        "on_mock profiled subject script launch=work signal=9; test ! -e run.json && test -e run.$old.json");
}

Test(limits, a_network_file_system_is_written_and_not_mapped)
{
    run("on_mock with_hardship nfs 0 profiled " STORM
        "launch=hangs,1e12 say=waiting finish >said & await waiting said; "
        "until clprof report run.clprof | grep -q 'the oldest is hangs'; do sleep 0.05; done; "
        "grep -c 'rw-s.*run.clprof' /proc/$(pgrep -P $!)/maps; pkill -KILL -P $!; wait");
    expect_output("0\n");
    recover();
    expect_in("recovered.json", "kernel(\"work\").succeeded == 200000, .blocked_calls[0].name == \"clFinish\"");
    run("CLPROF_MAX_CAPTURE=1M on_mock with_hardship nfs 0 profiled " STORM);
    recover();
    expect_in("recovered.json", "kernel(\"work\").time_ns.count == 200000, .session.finalized");
}
