#include "cli/commands/doctor/effects.h"

#include "core/stats/stats.h"

#include <stdlib.h>

enum { AGREEING_TRIALS = 4, MOST_TRIALS = 10, STALL_TRIALS = 8, QUERIES_PER_TRIAL = 100, MOST_POLLS = 32 };

/* Far longer than a driver takes to start a command. */
#define PAUSE_NS (20 * MILLISECOND)

/* Whether the answer is that the command has ended. */
static bool ask(enum query query, cl_event event)
{
    cl_int status = CL_QUEUED;
    cl_ulong end_ns = 0;
    if (query == PROFILING_QUERY)
        return QUERY(clGetEventProfilingInfo, end_ns, event, CL_PROFILING_COMMAND_END);
    return QUERY(clGetEventInfo, status, event, CL_EVENT_COMMAND_EXECUTION_STATUS) && status <= CL_COMPLETE;
}

static int64_t cost_when_finished_ns(const struct testbed *bed, enum query query)
{
    int64_t least_ns = INT64_MAX;
    cl_event event = testbed_launch(bed, TINY_WORKLOAD);
    testbed_require(bed, next.clWaitForEvents(1, &event), "waiting for a command");
    for (int trial = 0; trial < MOST_TRIALS; trial++) {
        int64_t before_ns = host_ns();
        for (int i = 0; i < QUERIES_PER_TRIAL; i++)
            ask(query, event);
        least_ns = min64(least_ns, host_ns() - before_ns);
    }
    next.clReleaseEvent(event);
    return least_ns / QUERIES_PER_TRIAL;
}

/* The trials of one experiment. */
struct tally {
    int votes[ANSWER_YES + 1], trials;
};

/* Returns whether another trial is needed. */
static bool vote(struct tally *tally, enum answer answer)
{
    tally->votes[answer]++;
    return ++tally->trials < MOST_TRIALS && tally->votes[ANSWER_YES] < AGREEING_TRIALS &&
           tally->votes[ANSWER_NO] < AGREEING_TRIALS;
}

static enum answer outcome(const struct tally *tally)
{
    int yes = tally->votes[ANSWER_YES], no = tally->votes[ANSWER_NO];
    return yes >= AGREEING_TRIALS && !no ? ANSWER_YES : no >= AGREEING_TRIALS && !yes ? ANSWER_NO : ANSWER_UNKNOWN;
}

/* How long each query took that did not find its command ended at once. */
struct costs {
    int64_t ns[MOST_TRIALS * MOST_POLLS];
    size_t count;
};

static int64_t median_ns(struct costs *costs)
{
    qsort(costs->ns, costs->count, sizeof *costs->ns, compare_values);
    return costs->count ? costs->ns[costs->count / 2] : UNMEASURED;
}

/* Asks again and again while a long launch runs: about that launch, or about a tiny one in front of it. */
static enum answer try_waiting(const struct testbed *bed, enum query query, bool in_front, struct costs *costs)
{
    cl_event tiny = in_front ? testbed_launch(bed, TINY_WORKLOAD) : NULL;
    cl_event running = testbed_launch(bed, bed->long_workload);
    next.clFlush(bed->queue);
    bool waited = false, ended = false, saw_running = false;
    size_t earlier_count = costs->count;
    for (int i = 0; i < MOST_POLLS && !ended; i++) {
        sleep_ns(bed->long_ns / 8);
        int64_t before_ns = host_ns();
        ended = ask(query, in_front ? tiny : running);
        int64_t cost_ns = host_ns() - before_ns;
        /* A long query that does not find the command ended has only lost the processor. */
        waited = ended && cost_ns > bed->long_ns / 4;
        saw_running |= !ended && cost_ns <= bed->long_ns / 4;
        if (waited)
            costs->count = earlier_count; /* the command had not started when those were asked */
        if (waited || !ended)
            costs->ns[costs->count++] = cost_ns;
    }
    struct trial rest = testbed_await(bed, running, host_ns());
    if (tiny)
        testbed_await(bed, tiny, 0);
    return waited                                                                 ? ANSWER_YES
           : saw_running || (in_front && trial_host_ns(&rest) > bed->long_ns / 4) ? ANSWER_NO
                                                                                  : ANSWER_UNKNOWN;
}

static enum answer waits(const struct testbed *bed, enum query query, bool in_front, struct costs *costs)
{
    struct tally tally = {0};
    while (vote(&tally, try_waiting(bed, query, in_front, costs)))
        ;
    return outcome(&tally);
}

/* Enqueues, asks and waits, with a pause after each of the first two, and sees at which of them the command started. */
static enum answer try_flushing(const struct testbed *bed, enum query query, bool *starts_unflushed)
{
    struct trial reference = testbed_run(bed, TINY_WORKLOAD);
    cl_event event = testbed_launch(bed, TINY_WORKLOAD);
    sleep_ns(PAUSE_NS);
    int64_t asked_ns = host_ns();
    ask(query, event);
    sleep_ns(PAUSE_NS);
    int64_t waited_ns = host_ns();
    struct trial trial = testbed_await(bed, event, 0);

    /* The reference ties the two clocks together, so on the host's the command started between these. */
    int64_t since_ns = trial.times[START] - reference.times[START];
    int64_t earliest_ns = reference.before_ns + since_ns, latest_ns = reference.after_ns + since_ns;
    *starts_unflushed = latest_ns < asked_ns - PAUSE_NS / 4;
    if (*starts_unflushed || earliest_ns > waited_ns - PAUSE_NS / 4)
        return ANSWER_NO;
    return earliest_ns > asked_ns - PAUSE_NS / 4 && latest_ns < waited_ns - PAUSE_NS / 4 ? ANSWER_YES : ANSWER_UNKNOWN;
}

static enum answer flushes(const struct testbed *bed, enum query query, bool *starts_unflushed)
{
    struct tally tally = {0};
    /* No delay makes a command start early, so one that did settles it. */
    while (vote(&tally, try_flushing(bed, query, starts_unflushed)) && !*starts_unflushed)
        ;
    return *starts_unflushed ? ANSWER_NO : outcome(&tally);
}

/* How long the device stands idle between two launches, with or without a query between their enqueues. */
static int64_t gap_ns(const struct testbed *bed, enum query query, bool asks)
{
    cl_event first = testbed_launch(bed, bed->long_workload);
    if (asks)
        ask(query, first);
    struct trial second = testbed_run(bed, TINY_WORKLOAD);
    return second.times[START] - testbed_await(bed, first, 0).times[END];
}

static enum answer stalls(const struct testbed *bed, enum query query)
{
    int64_t least_ns = INT64_MAX, most_ns = 0, least_asked_ns = INT64_MAX;
    for (int trial = 0; trial < STALL_TRIALS; trial++) {
        int64_t unasked_ns = gap_ns(bed, query, false);
        least_ns = min64(least_ns, unasked_ns);
        most_ns = max64(most_ns, unasked_ns);
        least_asked_ns = min64(least_asked_ns, gap_ns(bed, query, true));
    }
    /* Chance alone puts every gap with a query above every gap without one once in 12,870 times. */
    if (least_asked_ns <= max64(least_ns, 0) * 5 / 4 + 5 * MICROSECOND)
        return ANSWER_NO;
    return least_asked_ns > most_ns ? ANSWER_YES : ANSWER_UNKNOWN;
}

struct effects find_effects(const struct testbed *bed, enum query query, bool times_are_trusted)
{
    struct effects found = {.finished_ns = cost_when_finished_ns(bed, query)};
    struct costs costs = {0};
    found.has[WAITS_FOR_COMMAND] = waits(bed, query, false, &costs);
    found.running_ns = median_ns(&costs);
    found.has[WAITS_FOR_QUEUE] = waits(bed, query, true, &(struct costs){0});
    if (times_are_trusted) {
        found.has[FLUSHES] = flushes(bed, query, &found.starts_unflushed);
        found.has[STALLS_DEVICE] = stalls(bed, query);
    }
    return found;
}
