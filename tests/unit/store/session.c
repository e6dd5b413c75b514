/* A session over a store, and the profile that it makes. */
#include "exporters/formats.h"
#include "exporters/json/json.h"
#include "tests/unit/store/bench.h"

static char *as_json(const struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cr_assert(!export_json(&(struct export_job){profile}, out) && !fclose(out));
    return text;
}

Test(store, json_reads_back_the_same)
{
    struct bench bench;
    open_bench(&bench, 4, GIB);
    run_to_the_end(&bench, 20000);
    struct profile read = {0};
    char *text = as_json(&bench.live.main.profile);
    FILE *in = fmemopen(text, strlen(text), "r");
    cr_assert_null(json_read_profile(in, &read, &(struct json_input){0}));
    expect_truth(&bench, &read);
    cr_expect_eq(stats_percentile(&read.kernels.items[0].time_ns, 95),
                 stats_percentile(&bench.live.main.profile.kernels.items[0].time_ns, 95));
    cr_expect(!strcmp(read.scopes.items[0].children.items[0].name, "inner") && read.session.end_time == bench.now_ns &&
              read.events.count == 20);
    fclose(in);
    free(text);
    profile_free(&read);
    close_bench(&bench);
}

Test(session, is_cached_until_something_is_recorded_and_completes_once)
{
    struct bench bench;
    open_bench(&bench, 5, GIB);
    keep_up(&bench);
    struct session *session = &bench.live.main;
    struct record record = {RECORD_CALL, 500, .duration_ns = 10, .api = API_clFlush};
    struct aggregator copy;
    const struct capture_status *status = &bench.live.store->pool.file.status;
    cr_assert(live_session_copy(&bench.live, session, 100, &copy));
    session_make_profile(session, &copy, 100, status);
    keep_up(&bench);
    cr_expect(session->cached && session->profile.session.elapsed_ns == 100 && !session_info(session)->finalized);
    cr_expect_eq(session_record(session, &record, true), SESSION_OK);
    cr_expect(!session->cached);

    cr_expect(session_record(NULL, &record, true) == SESSION_NULL_ARGUMENT &&
              session_record(session, NULL, true) == SESSION_NULL_ARGUMENT);
    cr_expect(session_complete(NULL, 0, END_EXIT, status) == SESSION_NULL_ARGUMENT);
    cr_expect_eq(session_complete(session, 700, END_EXIT, status), SESSION_OK);
    cr_expect(session_complete(session, 800, END_EXIT, status) == SESSION_COMPLETED &&
              session_record(session, &record, true) == SESSION_COMPLETED);
    cr_expect(session_info(session)->finalized && session_info(session)->elapsed_ns == 700);
    close_bench(&bench);
}
