/* clprof.h and clprof.py. Most of their checks are in the subjects themselves. */
#include "tests/end_to_end/harness.h"

SUITE(api);

Test(api, work_belongs_to_the_scope_that_enqueued_it)
{
    run("on_mock profiled subject scopes");
    expect("scope(\"step\") | [.count, .launches, .device_ns, .transferred_bytes, .allocated_bytes] | is([3, 6, "
           "12003300, 1200, 3000])");
    expect("scope(\"step\") | .self_ns >= 3e6, .self_ns + (.children | map(.time_ns.total) | add) == .time_ns.total,"
           "scope(\"enqueue\").device_ns == 12003300, scope(\"wait\").device_ns == 0, .time_ns.p99 > 0");
    expect("scope(\"worker\") | .count == 4000, scope(\"inner\").count == 4000");
    expect("(.timers | map([.name, .count]) | is([[\"across threads\", 1], [\"checkpoint\", 1]])), "
           ".timers[1].time_ns.total == 1234");
    expect("[.events[] | select(.kind == \"user\") | .name] | sort | is([\"across threads\", \"checkpoint\"])");
}

Test(api, careless_scopes_leave_a_sound_tree)
{
    run("profiled subject careless_scopes");
    expect(".scopes | map([.name, .count]) | sort | is([[\"deep\", 1], [\"ended early\", 1], [\"last\", 1], "
           "[\"outer\", 1]])");
    expect("scope(\"outer\") | scope(\"(null)\").children | only | .name | length == 1024");
}

Test(api, without_the_preload_it_does_nothing)
{
    run("subject absent; ls");
    expect_output("err\nout\n");
}

Test(api, the_header_suits_strict_c_and_cpp)
{
    run("echo '#include <clprof.h>\nint main(void) { CLPROF_SCOPE(\"a\"); CLPROF_SCOPE(\"b\"); return "
        "clprof_is_enabled(); }' >use.c; "
        "for way in 'cc -std=c99 -no-pie' 'clang -std=c11' 'c++ -xc++ -std=c++11 -Wzero-as-null-pointer-constant "
        "-Wold-style-cast'; do "
        "$way -Wall -Wextra -Wpedantic -Werror -I$ROOT/include use.c -o use && ./use && ! profiled ./use || exit 1; "
        "done");
    expect("scope(\"a\") | scope(\"b\").count == 1");
}

Test(api, named_sessions_are_profiles_of_their_own)
{
    run("on_mock profiled subject sessions");
    expect("launches == 15");
    expect_in("first.json", "launches == 7, .session.name == \"first\", .session.correlation_id == \"batch-1\", "
                            ".session.end_reason == \"completed\", account_adds_up");
    expect_in("run.second.2.json", "launches == 9, (.events | length) == 1, .memory.allocations == null");
    expect_in("run.left_open.3.json", "launches == 1, .session.finalized");
    expect_in("live.json", "launches == 14, .session.finalized == false");
}

Test(api, a_named_session_may_record_what_the_process_does_not)
{
    run("CLPROF_KERNELS=0 on_mock profiled $PYTHON -c 'import sys, ctypes; sys.path.append(\"'$ROOT'/python\"); import "
        "clprof\n"
        "work = ctypes.CDLL(\"'$BUILD'/tests/libplugin.so\").plugin_work\nwork(2)\n"
        "with clprof.Session(\"part\", kernels=True, output=\"part.json\", format=\"json,trace\"): work(3)\nwork(4)'");
    expect(".kernels == []");
    expect_in("part.json", "launches == 3");
    expect_in("part.trace.json", "[.traceEvents[] | select(.cat == \"kernel\")] | length == 3");
}

Test(api, python)
{
    run("export PYTHONPATH=$ROOT/python; $PYTHON $ROOT/tests/programs/use_module.py absent && profiled $PYTHON "
        "$ROOT/tests/programs/use_module.py");
    expect("scope(\"step\") | .count == 3, scope(\"solve\").count == 3, scope(\"helper\").count == 3");
    expect_in("batch.json", ".session.correlation_id == \"b-1\", .timers[0].name == \"loaded\"");
}
