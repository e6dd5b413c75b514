/* clprof export, and CLPROF_FORMAT. */
#include "tests/end_to_end/harness.h"

SUITE(exports);

#define SAMPLE                                                                                                         \
    "CLPROF_MAX_EVENTS=10 on_mock profiled subject script 50{ begin=step alloc=100 launch=a,1e4 write=400 finish "     \
    "free end } unordered 30{ launch=b,#0000 } finish host=2e8"
#define SLICES(category) "[.traceEvents[] | select(.ph == \"X\" and .cat == \"" category "\")]"

Test(exports, json_and_csv_with_every_event)
{
    run(SAMPLE "; clprof export --all-events -o all.json run.clprof && clprof export --all-events -o all.csv "
               "run.clprof && clprof export --format csv -o - run.json");
    expect_part("out", "\nkernel,a,,0,50,0,,50,500000,10000,10000,10000,0,10000,10000,10000\r\n");
    expect_part("out", "\nscope,step,");
    expect_in("all.json", "(.events | length) == 130, .events_omitted == 0, (.events | map(.call_ns) | . == sort)");
    cr_expect_eq(count_lines("all.csv"), 131);
    run("cmp <(jq -c '.events[:10]' all.json) <(jq -c .events run.json)");
}

Test(exports, a_trace_has_tracks_arrows_and_counters)
{
    run(SAMPLE "; clprof export -o t.trace.json run.clprof");
    expect_in("t.trace.json", "(" SLICES("kernel") " | length) == 80, (" SLICES(
                                  "transfer") " | length) == 50, (" SLICES("scope") " | length) == 50");
    expect_in("t.trace.json", "[.traceEvents[] | select(.ph == \"s\" or .ph == \"f\")] | group_by(.id) | length == "
                              "130, (.[] | length == 2 and .[0].ts <= .[1].ts)");
    expect_in("t.trace.json", "[.traceEvents[] | select(.ph == \"C\") | .name] | unique | is([\"CPU\", \"OpenCL "
                              "memory\", \"Resident memory\"])");
    expect_in("t.trace.json", "[.traceEvents[] | select(.name == \"thread_name\") | .args.name[:6]] | unique | "
                              "is([\"Queue \", \"Scopes\", \"Thread\"])");
    expect_in("t.trace.json", "[.traceEvents[] | select(.ph == \"X\")] | group_by(.tid)[] | sort_by(.ts) | [.[:-1], "
                              ".[1:]] | transpose | all(.[0].ts + .[0].dur <= .[1].ts + 0.0005)");
}

Test(exports, a_trace_of_a_window_or_of_a_profile_alone)
{
    run(SAMPLE "; clprof export --format trace --from $(jq '.session.elapsed_ns - 1e8' run.json)ns -o late run.clprof; "
               "clprof export --format trace -o few run.json");
    expect_part("err", "only its first 10 commands");
    expect_in("late", "(" SLICES("kernel") " | length) == 0, (" SLICES("api") " | length) > 0");
    expect_in("few", "(" SLICES("kernel") " | length) == 5");
}

Test(exports, a_trace_says_when_it_is_too_large)
{
    run("CLPROF_QUIET=1 on_idle profiled $BUILD/bench/load plain 1000000; clprof export --format trace -o /dev/null "
        "run.clprof; rm run.clprof");
    expect_part("err", "too large for most viewers");
}

Test(exports, the_library_writes_the_same)
{
    run("CLPROF_FORMAT='HTML, trace,csv text' " SAMPLE "; for format in csv trace; do clprof export --format $format "
        "-o - run.clprof | cmp - run.$format* || exit; done");
    cr_expect(file_bytes("run.html") > 0 && file_bytes("run.txt") > 0 && file_bytes("run.json") < 0);
}

Test(exports, no_input_is_overwritten_and_no_partial_file_left)
{
    run(SAMPLE "; ln -s run.json link.json; cksum run.* >before");
    run_fails(2, "clprof export -o link.json run.json");
    expect_part("err", "one of the inputs");
    run_fails(2, "clprof export -o run.json .");
    run_fails(2, "clprof export --format csv -o run.clprof run.json");
    run_fails(2, "ulimit -f 8; clprof export -o big.html run.clprof");
    expect_part("err", "File too large");
    run("cksum run.* | cmp - before; ls");
    expect_no_part("out", "big.html");
}

Test(exports, hostile_text_stays_text)
{
    run("evil=$'=1+1\"</script><img src=x onerror=alert(1)>\\e[2J\\xff\\n<!--'; CLPROF_FORMAT=json,text,csv,trace,html "
        "CLPROF_SESSION_NAME=$evil CLPROF_METADATA=k=$evil "
        "on_mock profiled subject script \"begin=$evil\" \"build=$evil\" \"launch=$evil,3e7,64,1\" end finish "
        "2>summary; clprof report -k 1+1 run.clprof >detail; "
        "clprof diff --format markdown run.json run.json >markdown; ! grep -aP '[\\x00-\\x09\\x0e-\\x1f]' summary "
        "detail markdown run.{txt,csv,json,html,trace.json} && "
        "for file in summary detail markdown run.{txt,csv,json,html}; do iconv -f utf-8 -t utf-8 $file >/dev/null || "
        "exit; done");
    expect(".kernels[0].name | is(\"=1+1\\\"</script><img src=x onerror=alert(1)>\\u001b[2J\\ufffd\\n<!--\")");
    expect_in("run.trace.json", SLICES("kernel") " | length == 1");
    expect_part("run.csv", "kernel,\"'=1+1\"\"</script>");
    expect_no_part("markdown", "</script>");
    run("$PYTHON $ROOT/tests/programs/browse.py hostile run.html");
}

Test(exports, the_html_report_in_a_browser)
{
    run("CLPROF_SAMPLE_INTERVAL=20ms on_mock profiled subject script 60{ begin=step launch=big,1e6 launch=small,#000 "
        "launch=small,#000 write=4e5 finish host=3e6 end }; "
        "clprof export -o report.html run.clprof && $PYTHON $ROOT/tests/programs/browse.py usual report.html");
}

Test(exports, a_million_commands_are_drawn_by_level_of_detail)
{
    run("on_idle profiled $BUILD/bench/load plain 1000000; clprof export -o report.html run.clprof && rm run.clprof && "
        "$PYTHON $ROOT/tests/programs/browse.py million report.html");
}
