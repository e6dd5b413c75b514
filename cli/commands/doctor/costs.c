#include "cli/commands/doctor/costs.h"

#include "cli/commands/doctor/effects.h"
#include "core/opencl/drivers.h"

#include <stdlib.h>

enum { ROUNDS = 8, LAUNCHES_PER_ROUND = 100 };

static int64_t time_per_launch_ns(const struct testbed *bed, cl_command_queue queue, bool takes_events)
{
    const struct workload tiny = TINY_WORKLOAD;
    cl_event events[LAUNCHES_PER_ROUND];
    cl_int status = next.clSetKernelArg(bed->kernel, 1, sizeof tiny.rounds, &tiny.rounds);
    int64_t before_ns = host_ns();
    for (int i = 0; !status && i < LAUNCHES_PER_ROUND; i++)
        status = next.clEnqueueNDRangeKernel(queue, bed->kernel, 1, NULL, &tiny.items, NULL, 0, NULL,
                                             takes_events ? &events[i] : NULL);
    testbed_require(bed, status ? status : next.clFinish(queue), "a run of small launches");
    for (int i = 0; !status && takes_events && i < LAUNCHES_PER_ROUND; i++)
        next.clReleaseEvent(events[i]);
    return (host_ns() - before_ns) / LAUNCHES_PER_ROUND;
}

static void report_flag(const struct testbed *bed)
{
    cl_command_queue plain_queue = testbed_new_queue(bed, 0);
    int64_t plain_ns = INT64_MAX, profiled_ns = INT64_MAX;
    int dearer = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t without_ns = time_per_launch_ns(bed, plain_queue, false);
        int64_t with_ns = time_per_launch_ns(bed, bed->queue, true);
        dearer += with_ns > without_ns;
        plain_ns = min64(plain_ns, without_ns);
        profiled_ns = min64(profiled_ns, with_ns);
    }
    bool is_clear = dearer == ROUNDS;
    screen_say(bed->screen, TONE_PLAIN,
               "    The profiling flag and an event add %s to a launch: a tiny one takes %s without them, and %s with "
               "them, at "
               "best.",
               is_clear ? label_duration(profiled_ns - plain_ns).text : "no time that stands out from the noise",
               label_duration(plain_ns).text, label_duration(profiled_ns).text);
}

static void print_effects(const struct screen *screen, const struct effects found[QUERY_COUNT])
{
    static const char *const answers[] = {[ANSWER_UNKNOWN] = "unclear", [ANSWER_NO] = "no", [ANSWER_YES] = "yes"};
    static const char *const questions[EFFECT_COUNT] = {
        [WAITS_FOR_COMMAND] = "waits for a running command",
        [WAITS_FOR_QUEUE] = "waits for the commands behind a finished one",
        [FLUSHES] = "flushes the queue",
        [STALLS_DEVICE] = "stalls the device before the next command",
    };
    const struct effects *status = &found[STATUS_QUERY], *profiling = &found[PROFILING_QUERY];
    const char *row = "      %-46s %10s %10s";
    screen_line(screen, TONE_PLAIN, "    %-48s %10s %10s", "A query about a command", "status", "profiling");
    screen_line(screen, TONE_PLAIN, row, "costs, on a finished one", label_duration(status->finished_ns).text,
                label_duration(profiling->finished_ns).text);
    screen_line(screen, TONE_PLAIN, row, "costs, on a running one", label_duration(status->running_ns).text,
                label_duration(profiling->running_ns).text);
    for (int effect = 0; effect < EFFECT_COUNT; effect++)
        screen_line(screen, TONE_PLAIN, row, questions[effect], answers[status->has[effect]],
                    answers[profiling->has[effect]]);
    if (status->starts_unflushed || profiling->starts_unflushed)
        screen_say(screen, TONE_PLAIN, "    Commands start without a flush.");
}

/* Whether a program would notice being asked in this way. */
static enum answer disturbs(enum asking asking, const struct effects found[QUERY_COUNT])
{
    enum answer worst = ANSWER_NO;
    for (int query = asking == ASK_END_FIRST ? PROFILING_QUERY : 0; query < QUERY_COUNT; query++)
        for (int effect = 0; effect < EFFECT_COUNT; effect++) {
            /* An old command has been flushed already, so it is spared a flush and the stall that may come of one. */
            bool comes_of_flush =
                effect == FLUSHES || (effect == STALLS_DEVICE && found[query].has[FLUSHES] == ANSWER_YES);
            enum answer answer = asking == ASK_OLD && comes_of_flush ? ANSWER_NO : found[query].has[effect];
            worst = worst == ANSWER_YES || answer == ANSWER_NO ? worst : answer;
        }
    return worst;
}

static void report_asking(const struct screen *screen, const char *platform, const struct effects found[QUERY_COUNT])
{
    static const char *const ways[] = {
        [ASK_COVERED] = "only about commands that the program has waited for",
        [ASK_OLD] = "only about commands that the program has waited for, and very old ones",
        [ASK_END_FIRST] = "for a command's END, and for its status only once it has one",
        [ASK_FREELY] = "about any command at any time",
    };
    bool polls = false;
    if (getenv("CLPROF_POLL"))
        parse_switch(getenv("CLPROF_POLL"), &polls);
    enum asking asking = polls ? ASK_FREELY : driver_asking(platform);
    screen_say(screen, TONE_PLAIN, "    %sclprof asks this driver %s.", polls ? "With CLPROF_POLL set, " : "",
               ways[asking]);

    enum answer harm = asking == ASK_COVERED ? ANSWER_NO : disturbs(asking, found);
    enum answer harm_if_free = disturbs(ASK_FREELY, found);
    if (harm == ANSWER_YES)
        screen_say(screen, TONE_WARNING,
                   "    WARNING: the measurements contradict that, so clprof may change a program's pace here. %s",
                   polls ? "Unset CLPROF_POLL." : "Please report it, with this output.");
    else if (harm == ANSWER_UNKNOWN)
        screen_say(screen, TONE_PLAIN, "    The measurements neither bear that out nor contradict it.");
    else if (asking == ASK_FREELY || harm_if_free == ANSWER_YES)
        screen_say(screen, TONE_PLAIN, "    ok: the measurements bear that out");
    else if (harm_if_free == ANSWER_NO)
        screen_say(screen, TONE_PLAIN,
                   "    ok: that is safe. No query had a side effect, so CLPROF_POLL=1 should be safe too.");
    else
        screen_say(screen, TONE_PLAIN, "    ok: that is safe. Whether CLPROF_POLL=1 would be is unclear.");
}

void report_costs(const struct testbed *bed, const char *platform, bool times_are_trusted)
{
    report_flag(bed);
    struct effects found[QUERY_COUNT];
    for (int query = 0; query < QUERY_COUNT; query++)
        found[query] = find_effects(bed, query, times_are_trusted);
    print_effects(bed->screen, found);
    report_asking(bed->screen, platform, found);
}
