#include "exporters/common/wording.h"

#include "core/base/real.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "exporters/common/table.h"

#include <inttypes.h>

#define NOTABLE_OWN_SHARE 0.02
#define NOTABLE_CPU_WAIT_SHARE 0.25

const char *const idle_cause_labels[IDLE_CAUSES] = {
    [IDLE_STARTUP] = "start-up",
    [IDLE_BUILDING] = "building programs",
    [IDLE_HOST_CODE] = "host code outside OpenCL",
    [IDLE_MAPPED] = "host work on mapped buffers",
    [IDLE_API] = "other API calls",
    [IDLE_ROUND_TRIP] = "round trips after waits",
    [IDLE_LATENCY] = "launch latency",
    [IDLE_DEPENDENCIES] = "dependencies",
    [IDLE_PAUSED] = "paused",
    [IDLE_UNATTRIBUTED] = "unattributed",
    [IDLE_CLPROF] = "clprof's own work",
};

bool text_list_take(text_list *list, char *text)
{
    bool added = text && list_add(list, text);
    if (!added)
        free(text);
    return added;
}

int64_t host_whole_ns(const struct host_time *host)
{
    return host->inside_opencl_ns + host->outside_opencl_ns + host->paused_ns + max64(host->clprof_ns, 0);
}

static struct label label_process(const struct process *process)
{
    bool has_rank = process->rank != UNMEASURED;
    return label_text("%s %" PRId64, has_rank ? "rank" : "pid", has_rank ? process->rank : process->pid);
}

/* " of rank 3", or nothing if there is only one process. */
struct label label_owner(const struct profile *profile, int64_t pid)
{
    const struct process *owner = NULL;
    int64_t owners = 0;
    list_each(process, &profile->processes)
        if (process->pid == pid && !owners++)
            owner = process;
    /* Processes on two hosts may have one pid. */
    return profile->processes.count > 1 && owners == 1 ? label_text(" of %s", label_process(owner).text)
                                                       : (struct label){""};
}

static void add_own_time(text_list *caveats, const struct profile *profile)
{
    const struct host_time *host = &profile->host;
    double share = host->clprof_ns > 0 ? ratio(host->clprof_ns, host_whole_ns(host)) : 0;
    if (!(share > NOTABLE_OWN_SHARE))
        return;
    /* The account of a device has only the part of that work which the device did not hide. */
    const struct device *device = profile->devices.count == 1 ? profile->devices.items : NULL;
    char *text = text_format("clprof's own work, not blamed on the program, took %s (%s)",
                             label_duration(host->clprof_ns).text, label_share(share).text);
    if (device && device->idle_ns[IDLE_CLPROF] > 0)
        text = text_append(text, " and idled the device for %s",
                           label_share(ratio(device->idle_ns[IDLE_CLPROF], device->elapsed_ns)).text);
    text_list_take(caveats, text_append(text, "."));
}

static double cpu_wait_share(const struct cpu_supply *cpu)
{
    return ratio(cpu->waiting_ns, cpu->waiting_ns + cpu->running_ns);
}

bool is_short_of_cpu(const struct cpu_supply *cpu)
{
    return cpu->waiting_ns >= SECOND && cpu_wait_share(cpu) >= NOTABLE_CPU_WAIT_SHARE;
}

static void add_cpu_shortage(text_list *caveats, const struct cpu_supply *cpu)
{
    if (cpu->withheld_trends > 0)
        text_list_take(
            caveats,
            text_format("The process was short of CPU for %s of the time early on and %s late, so no trend is given.",
                        label_share(ratio(cpu->early_waiting_ns, cpu->early_waiting_ns + cpu->early_running_ns)).text,
                        label_share(ratio(cpu->late_waiting_ns, cpu->late_waiting_ns + cpu->late_running_ns)).text));
    else if (is_short_of_cpu(cpu))
        text_list_take(
            caveats,
            text_format("The process was short of CPU: its threads spent %s of their active time waiting for one.",
                        label_share(cpu_wait_share(cpu)).text));
}

int64_t window_start_ns(const struct profile *profile)
{
    int64_t run_start_time = profile->capture.run_start_time;
    return run_start_time == UNMEASURED ? 0 : profile->session.start_time - run_start_time;
}

char *describe_timeline_gaps(const struct profile *profile)
{
    static const char *const reasons[] = {[TIMELINE_LIMIT] = "the capture limit (CLPROF_MAX_CAPTURE)",
                                          [TIMELINE_DISK] = "where the capture could not be written",
                                          [TIMELINE_CUT] = "where the file is cut short"};
    const struct capture_info *capture = &profile->capture;
    if (!capture->timeline_end)
        return NULL;
    int64_t from_ns = capture->timeline_end_ns, to_ns = UNMEASURED, between = -1;
    list_each(gap, &capture->timeline_gaps) {
        from_ns = min64(from_ns, gap->start_ns);
        to_ns = max64(to_ns, gap->end_ns);
        between += gap->pid == capture->timeline_gaps.items[0].pid;
    }
    int64_t offset_ns = window_start_ns(profile);
    char *text = text_format("ends at %s, %s", label_duration(max64(from_ns + offset_ns, 0)).text,
                             reasons[capture->timeline_end]);
    if (to_ns != UNMEASURED && to_ns != profile->session.elapsed_ns)
        text = text_append(text, ", and resumes at %s", label_duration(to_ns + offset_ns).text);
    if (between > 0)
        text = text_append(text, ", with %s %s kept in between", label_count(between).text,
                           between == 1 ? "stretch" : "stretches");
    return text;
}

static void add_kept_part(text_list *caveats, const struct profile *profile)
{
    bool is_window = profile->capture.run_start_time != UNMEASURED;
    int64_t start_ns = window_start_ns(profile);
    if (is_window)
        text_list_take(caveats,
                       text_format("This is a window of %s, which starts %s into the run.",
                                   label_duration(profile->session.elapsed_ns).text, label_duration(start_ns).text));
    char *gaps = describe_timeline_gaps(profile);
    if (gaps)
        text_list_take(caveats, text_format("The timeline %s; %s.", gaps,
                                            is_window                     ? "this window counts only what is kept"
                                            : profile->capture.incomplete ? "the statistics end early too"
                                                                          : "statistics go on"));
    free(gaps);
}

static void add_omissions(text_list *caveats, const struct profile *profile)
{
    static const char *const losses[] = {
        "calls, commands or allocations were lost for lack of room",
        "records referred to something that was lost",
        "objects or events could not be tracked",
        "details were left out for lack of memory",
        "kernels, scopes or call sites were pooled because their table was full",
        "calls and commands came too fast to record, and are in counts and totals only",
        "bytes of records were lost when another program changed the capture"};
    int64_t untimed = 0, unsampled = 0, on_host = 0, not_asked = 0;
    list_each(device, &profile->devices)
        not_asked += device->not_asked;
    each_operation(operation, profile) {
        untimed += operation->untimed - operation->timed_on_host;
        on_host += operation->timed_on_host;
        unsampled += operation->unsampled;
    }
    if (untimed)
        text_list_take(caveats,
                       text_format("%s %s untimed: the driver gave no valid times, so the statistics leave them out.",
                                   label_count(untimed).text, untimed == 1 ? "command is" : "commands are"));
    if (on_host)
        text_list_take(caveats, text_format("%s %s untimed: the driver's times were not of work on the device.",
                                            label_count(on_host).text, on_host == 1 ? "command is" : "commands are"));
    if (unsampled)
        text_list_take(caveats, text_format("%s commands were counted but not timed; totals marked ~ are estimates.",
                                            label_count(unsampled).text));
    if (not_asked) {
        text_list_take(caveats, text_format("The program went too long without waiting for %s of them, and asking this "
                                            "driver may stall it.",
                                            label_count(not_asked).text));
        text_list_take(caveats, text_copy("CLPROF_POLL=1 times them, at the risk of slowing the program."));
    }
    const struct sampling *sampling = &profile->stacks.sampling;
    if (sampling->problem)
        text_list_take(caveats,
                       text_format("Stacks were %s: %s.", sampling->samples > 0 ? "sampled in part" : "not sampled",
                                   sampling->problem));
    add_kept_part(caveats, profile);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (profile->losses[loss] > 0)
            text_list_take(caveats, text_format("%s %s.", label_count(profile->losses[loss]).text, losses[loss]));
}

int64_t count_not_waited_for(const struct profile *profile)
{
    int64_t count = 0;
    list_each(device, &profile->devices)
        count += device->not_waited_for;
    return count;
}

static void add_unfinished(text_list *caveats, const struct profile *profile, size_t most_blocked_calls)
{
    list_each(call, &profile->blocked_calls)
        if ((size_t)(call - profile->blocked_calls.items) < most_blocked_calls)
            text_list_take(caveats,
                           text_format("Thread %" PRId64 "%s was in %s%s%s%s%s", call->thread,
                                       label_owner(profile, call->pid).text, or_unknown(call->name),
                                       call->blocked_ns == UNMEASURED ? "" : " for ",
                                       call->blocked_ns == UNMEASURED ? "" : label_duration(call->blocked_ns).text,
                                       call->kernel ? ", launching " : "", call->kernel ? call->kernel : ""));
    int64_t unfinished = 0;
    each_operation(operation, profile)
        unfinished += operation->unfinished;
    int64_t not_waited_for = count_not_waited_for(profile);
    unfinished -= not_waited_for;
    const struct event *oldest = NULL;
    list_each(event, &profile->in_flight) {
        const struct device *device = profile_device(profile, event->device);
        if (!oldest && !(device && device->not_waited_for))
            oldest = event;
    }
    char *demangled = oldest ? text_demangle(oldest->name) : NULL;
    if (unfinished > 0 && oldest)
        text_list_take(caveats,
                       text_format("%s unfinished %s in flight; the oldest is %s", label_count(unfinished).text,
                                   unfinished == 1 ? "command was" : "commands were",
                                   demangled ? demangled : or_unknown(oldest->name)));
    free(demangled);
    if (not_waited_for)
        text_list_take(
            caveats, text_format("%s %s not yet waited for, may have ended; to find one that hangs, set CLPROF_POLL=1",
                                 label_count(not_waited_for).text, not_waited_for == 1 ? "command" : "commands"));
}

/* The title of a report speaks for a single process. */
static void add_unfinalized(text_list *caveats, const struct profile *profile)
{
    enum { MOST_NAMED = 8 };
    int64_t count = 0;
    char *names = text_copy("");
    list_each(process, &profile->processes)
        if (!process->finalized && count++ < MOST_NAMED)
            names = text_append(names, "%s%s", count > 1 ? ", " : "", label_process(process).text);
    if (count > MOST_NAMED)
        names = text_append(names, " and %s more", label_count(count - MOST_NAMED).text);
    if (names && count && profile->processes.count > 1)
        text_list_take(caveats,
                       text_format("Of %zu processes, %s %s killed or crashed%s.", profile->processes.count, names,
                                   count == 1 ? "was" : "were", profile->capture.running ? ", or still running" : ""));
    free(names);
}

text_list describe_caveats(const struct profile *profile, size_t most_blocked_calls)
{
    text_list caveats = {0};
    add_unfinalized(&caveats, profile);
    add_own_time(&caveats, profile);
    add_cpu_shortage(&caveats, &profile->health.cpu);
    add_omissions(&caveats, profile);
    add_unfinished(&caveats, profile, most_blocked_calls);
    return caveats;
}

char *describe_imbalance(const struct profile *profile)
{
    const struct process *slowest = profile_slowest_process(profile);
    if (!slowest)
        return NULL;
    return text_format("Imbalance %s: the slowest is %s, whose %s was %s against a mean of %s",
                       label_share(profile->imbalance.share).text, label_process(slowest).text,
                       profile->imbalance.measure == MEASURE_BUSY ? "device time" : "wall time",
                       label_duration(profile->imbalance.max_ns).text, label_duration(profile->imbalance.mean_ns).text);
}

char *describe_threads(const struct profile *profile)
{
    static const char *const patterns[] = {
        [THREADS_OVERLAP] = "overlap: one enqueues while another's command is under way",
        [THREADS_SHARE_QUEUE] = "share an in-order queue, so each one's commands wait for the others'",
        [THREADS_TAKE_TURNS] = "take turns: none enqueues while another's command is under way"};
    const struct thread_relation *threads = &profile->threads;
    if (threads->pattern <= THREADS_UNKNOWN || threads->pattern >= (int64_t)LENGTH(patterns))
        return NULL;
    return text_format("%s threads %s", label_count(threads->count).text, patterns[threads->pattern]);
}
