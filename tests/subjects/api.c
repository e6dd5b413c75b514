/* clprof.h, checked from within. */
#include "clprof.h"
#include "tests/subjects/subject.h"

#include <math.h>
#include <pthread.h>

static void work(struct rig *rig, long count)
{
    launch(rig->queue, rig->kernel, count);
    CHECK(clFinish(rig->queue));
}

static void *stop_timer(void *timer)
{
    EXPECT(clprof_timer_stop(timer) >= MILLISECOND);
    EXPECT(clprof_timer_stop(timer) == 0);
    return NULL;
}

static void *nest_scopes(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        CLPROF_SCOPE("worker");
        CLPROF_SCOPE("inner");
    }
    clprof_scope_begin("left open when the thread ended");
    return unused;
}

SCENARIO(scopes)
{
    cl_kernel slow = new_kernel(rig, rig->program, "slow", 2 * MILLISECOND);
    for (int step = 0; step < 3; step++) {
        CLPROF_SCOPE("step");
        spin_ns(MILLISECOND);
        {
            CLPROF_SCOPE("enqueue");
            launch(rig->queue, slow, 2);
            CHECK(clEnqueueWriteBuffer(rig->queue, rig->buffer, CL_FALSE, 0, 400, kernel_source, NO_EVENTS));
            CHECK(clReleaseMemObject(new_buffer(rig, 1000)));
        }
        clprof_scope_begin("wait");
        CHECK(clFinish(rig->queue));
        clprof_scope_end();
    }
    clprof_timer timer = clprof_timer_start("across threads");
    spin_ns(MILLISECOND);
    run_threads(1, stop_timer, &timer);
    EXPECT(clprof_record_event(clprof_process_session(), "checkpoint", 1234) == CLPROF_OK);
    run_threads(4, nest_scopes, NULL);
    CHECK(clReleaseKernel(slow));
}

BARE_SCENARIO(careless_scopes)
{
    static char long_name[1 << 20];
    memset(long_name, 'x', sizeof long_name - 1);
    clprof_scope_end();
    clprof_timer_stop(NULL);
    {
        CLPROF_SCOPE("outer");
        clprof_scope_begin(NULL);
        clprof_scope_begin(long_name);
    }
    {
        CLPROF_SCOPE("ended early");
        clprof_scope_end();
        clprof_scope_end();
    }
    for (int i = 0; i < 1000; i++)
        clprof_scope_begin("deep");
    for (int i = 0; i < 1000; i++)
        clprof_scope_end();
    CLPROF_SCOPE("last");
}

/* Without the profiler. */
BARE_SCENARIO(absent)
{
    clprof_session *session = (clprof_session *)rig;
    clprof_enable();
    clprof_reset();
    CLPROF_SCOPE("nothing");
    clprof_timer timer = clprof_timer_start("nothing");
    EXPECT(!clprof_is_enabled() && !clprof_elapsed_ns() && !clprof_timer_stop(&timer) && !clprof_process_session());
    EXPECT(clprof_session_begin("nothing", NULL, &session) == CLPROF_NOT_LOADED && !session);
    EXPECT(clprof_session_complete(session) == CLPROF_NOT_LOADED);
    clprof_session_free(session);
}

static void expect_text(clprof_session *session, clprof_text which, const char *part)
{
    char *text = NULL;
    EXPECT(clprof_session_text(session, which, &text) == CLPROF_OK && strstr(text, part));
    free(text);
}

static void expect_queries(clprof_session *session, int64_t launches)
{
    clprof_stats stats = {0};
    EXPECT(clprof_session_stats(session, "work", &stats) == CLPROF_OK);
    EXPECT(stats.count == launches && stats.total == launches * 1000 && stats.median == 1000 && stats.stddev == 0);
    EXPECT(clprof_session_stats(session, "never", &stats) == CLPROF_NOT_FOUND);
    const char **names = NULL;
    clprof_event *events = NULL;
    size_t count = 0;
    EXPECT(clprof_session_operations(session, &names, &count) == CLPROF_OK && count >= 3 &&
           !strcmp(names[count - 1], "work"));
    EXPECT(clprof_session_events(session, &events, &count) == CLPROF_OK && (int64_t)count >= launches);
    EXPECT(events && !strcmp(events[0].name, "work") && !strcmp(events[0].kind, "kernel") && events[0].call_ns >= 0);
    free(names);
    free(events);
    expect_text(session, CLPROF_TEXT_SUMMARY, "Kernels");
    expect_text(session, CLPROF_TEXT_CONFIGURATION, "\"sample_rate\":1");
    expect_text(session, CLPROF_TEXT_REPORT, "\"name\":\"work\"");
}

static void expect_refusals(clprof_session *session)
{
    clprof_session *other;
    EXPECT(clprof_session_complete(NULL) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_session_begin(NULL, NULL, &other) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_session_begin("x", NULL, NULL) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_record_event(session, NULL, 1) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_record_event(NULL, "x", 1) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_record_event(session, "x", -1) == CLPROF_BAD_ARGUMENT);
    EXPECT(clprof_session_stats(session, "work", NULL) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_session_get_info(session, NULL) == CLPROF_NULL_ARGUMENT);
    EXPECT(clprof_session_write(session, "/dev/null/impossible.json") == CLPROF_WRITE_FAILED);
    EXPECT(clprof_session_begin("x", (const char *[]){"SAMPLE_RATE=fast", NULL}, &other) == CLPROF_BAD_ARGUMENT &&
           !other);
}

/* On the mock. 2 launches come before any named session, 3 in "first", 4 in both, and 5 in "second". */
SCENARIO(sessions)
{
    clprof_session *first, *second, *open;
    clprof_session_info info = {0};
    work(rig, 2);
    EXPECT(clprof_session_begin("first", (const char *[]){"CORRELATION_ID=batch-1", "clprof_output=first.json", NULL},
                                &first) == CLPROF_OK);
    work(rig, 3);
    expect_queries(first, 3);
    expect_text(first, CLPROF_TEXT_DESCRIPTION, "running");
    expect_refusals(first);
    EXPECT(clprof_session_begin("second", (const char *[]){"MAX_EVENTS=1", "MEMORY=off", NULL}, &second) == CLPROF_OK);
    work(rig, 4);
    EXPECT(clprof_session_complete(first) == CLPROF_OK);
    EXPECT(clprof_session_complete(first) == CLPROF_COMPLETED);
    EXPECT(clprof_record_event(first, "late", 1) == CLPROF_COMPLETED);
    work(rig, 5);
    expect_queries(first, 7);
    EXPECT(clprof_session_get_info(first, &info) == CLPROF_OK && info.finalized && strlen(info.id) == 36 &&
           !strcmp(info.correlation_id, "batch-1"));
    expect_text(first, CLPROF_TEXT_DESCRIPTION, "completed");
    clprof_session_free(first);
    clprof_session_free(second);

    expect_queries(clprof_process_session(), 14);
    EXPECT(clprof_session_write(clprof_process_session(), "live.json") == CLPROF_OK);
    EXPECT(clprof_elapsed_ns() > 0 && clprof_is_enabled());
    EXPECT(clprof_session_begin("left open", NULL, &open) == CLPROF_OK);
    work(rig, 1);
}

static void *query_all_the_time(void *rig)
{
    for (int i = 0; i < 20; i++) {
        clprof_session *session;
        clprof_stats stats = {0};
        EXPECT(clprof_session_begin("batch", (const char *[]){"MAX_EVENTS=5", NULL}, &session) == CLPROF_OK);
        CLPROF_SCOPE("batch");
        work(rig, 10);
        EXPECT(clprof_session_stats(session, "work", &stats) == CLPROF_OK && stats.timed >= 10);
        expect_text(clprof_process_session(), CLPROF_TEXT_DESCRIPTION, "running");
        clprof_session_free(session);
    }
    return NULL;
}

SCENARIO(concurrent_sessions)
{
    run_threads(4, query_all_the_time, rig);
}

/* noise KIND SIGMA SEEDS LAUNCHES, on the mock: one kernel for each seed, of about 2 us a launch. */
SCENARIO(noise)
{
    const char *kind = arguments[0];
    double sigma = strtod(arguments[1], NULL);
    long launches = number_or(arguments[3], 0);
    for (long seed = 0; seed < number_or(arguments[2], 0); seed++) {
        char name[32];
        snprintf(name, sizeof name, "seed%ld", seed);
        srand48(seed * 7919 + kind[1]);
        cl_kernel kernel = new_kernel(rig, rig->program, name, 0);
        long step_at = launches / 5 + lrand48() % (launches * 3 / 5);
        for (long i = 0; i < launches; i++) {
            double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
            double factor = !strcmp(kind, "normal") ? fmax(1 + sigma * normal, 0.01) : exp(sigma * normal);
            factor *= !strcmp(kind, "drift")                  ? 1 + 0.2 * (double)i / (double)launches
                      : !strcmp(kind, "step") && i >= step_at ? 1.2
                                                              : 1;
            factor *= (!strcmp(kind, "spikes") && i % 100 == 50) || i == 0 ? 10 : 1;
            CHECK(clSetKernelArg(kernel, 1, sizeof(cl_ulong), &(cl_ulong){(cl_ulong)(2000 * factor)}));
            launch(rig->queue, kernel, 1);
        }
        CHECK(clFinish(rig->queue));
        CHECK(clReleaseKernel(kernel));
    }
}
