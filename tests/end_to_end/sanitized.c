/* What "make test-sanitizers" runs again with everything built under each sanitizer. */
#include "tests/end_to_end/harness.h"

SUITE(sanitized);

Test(sanitized, sixteen_threads_on_every_kind_of_queue)
{
    run("CLPROF_SAMPLE_INTERVAL=5ms CLPROF_FORMAT=json,text,csv,trace,html on_mock profiled subject crowd 16 3000");
    expect("(.kernels | map(.time_ns.count) | is([24000, 24000])), (.losses | add) == 0, .memory.live_bytes == 0");
    run("clprof report run.clprof && clprof report -k work run.json && clprof export -o all.json --all-events "
        "run.clprof && clprof diff run.json run.clprof");
}

Test(sanitized, the_same_past_the_capture_limit)
{
    run("CLPROF_MAX_CAPTURE=256K CLPROF_MAX_EVENTS=10 on_mock profiled subject crowd 16 15000");
    recover();
    expect_in(
        "recovered.json",
        "(.kernels | map(.time_ns.count) | is([120000, 120000])), .capture.timeline_end_reason == \"capture_limit\"");
}

Test(sanitized, short_threads_scopes_and_sessions)
{
    run("export CLPROF_OUTPUT=files/; for scenario in 'short_threads 400' scopes careless_scopes concurrent_sessions "
        "usm 'queues all'; do "
        "on_mock profiled subject $scenario || exit; done; clprof export -o merged.json files");
    expect_in("merged.json", "(.processes | length) == 86");
}
