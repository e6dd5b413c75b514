/* The parts of a timeline that come from a finished profile. */
#include "core/base/text.h"
#include "exporters/timeline/walk.h"

static bool waits(const char *function)
{
    for (int64_t api = 0; api < API_COUNT; api++)
        if (!text_compare(api_name(api), function))
            return api_role(api) == ROLE_WAITS;
    return false;
}

void walk_blocked_calls(const struct walk *walk, struct placed_profile placed)
{
    const struct timeline_visitor *visitor = walk->visitor;
    list_each(call, &placed.profile->blocked_calls) {
        if (!visitor->slice || call->pid != placed.pid || call->since_ns == UNMEASURED || !call->name)
            continue;
        struct timeline_slice slice = {call->name,
                                       call->thread,
                                       max64(call->since_ns + placed.shift_ns, 0),
                                       placed.end_ns,
                                       .waits = waits(call->name),
                                       .is_open = true};
        if (slice.start_ns <= slice.end_ns)
            visitor->slice(visitor->context, &slice);
    }
}

static int64_t idle_cause_named(const char *name)
{
    for (int64_t cause = 0; cause < IDLE_CAUSES; cause++)
        if (!text_compare(idle_cause_names[cause], name))
            return cause;
    return UNMEASURED;
}

static void walk_history(const struct walk *walk, struct placed_profile placed)
{
    int64_t end_ns = placed.shift_ns;
    list_each(snapshot, &placed.profile->system_snapshots) {
        int64_t start_ns = end_ns;
        end_ns = max64(snapshot->time_ns + placed.shift_ns, start_ns);
        if (start_ns < 0 || end_ns > placed.end_ns)
            continue;
        list_each(reading, &snapshot->devices) {
            const struct device *device = profile_device(placed.profile, reading->device);
            walk->visitor->summary(walk->visitor->context,
                                   &(struct timeline_summary){reading->device, device ? device->name : NULL, start_ns,
                                                              end_ns, snapshot->launches, reading->utilization,
                                                              idle_cause_named(reading->idle_cause)});
        }
    }
}

void walk_gaps(const struct walk *walk, struct placed_profile placed)
{
    const struct timeline_visitor *visitor = walk->visitor;
    bool has_gap = false;
    list_each(gap, &placed.profile->capture.timeline_gaps) {
        int64_t start_ns = max64(gap->start_ns + placed.shift_ns, 0);
        int64_t end_ns = min64(gap->end_ns + placed.shift_ns, placed.end_ns);
        if (gap->pid != placed.pid || start_ns >= end_ns)
            continue;
        has_gap = true;
        if (visitor->gap)
            visitor->gap(visitor->context, start_ns, end_ns);
    }
    if (has_gap && visitor->summary)
        walk_history(walk, placed);
}

static void walk_event(struct walk *walk, const struct event *event, int64_t number, int64_t end_ns)
{
    const struct timeline_visitor *visitor = walk->visitor;
    const struct device *device = profile_device(walk->job->profile, event->device);
    bool has_call = event->kind != KIND_USER && event->call_ns != UNMEASURED && event->return_ns >= event->call_ns;
    bool is_timed = event->times[START] != UNMEASURED && event->times[END] != UNMEASURED;
    if (visitor->slice && has_call)
        visitor->slice(visitor->context, &(struct timeline_slice){"enqueue", event->thread, event->call_ns,
                                                                  event->return_ns, .command = number});
    ordering_hold(&walk->ordering,
                  &(struct timeline_command){*event, event->name, device ? device->name : NULL,
                                             .number = has_call ? number : 0, .site = UNMEASURED,
                                             .open_until_ns = event->status == OUTCOME_UNFINISHED ? end_ns : 0,
                                             .counted_as = events_counted_as(NULL, event->times, is_timed)},
                  max64(event->call_ns, 0));
}

static void walk_snapshots(const struct walk *walk)
{
    const struct timeline_visitor *visitor = walk->visitor;
    list_each(snapshot, &walk->job->profile->system_snapshots) {
        int64_t values[] = {[COUNTER_ALLOCATED] = snapshot->allocated_bytes,
                            [COUNTER_RESIDENT] = snapshot->rss_bytes,
                            [COUNTER_CPU] = snapshot->cpu_percent >= 0 ? round64(snapshot->cpu_percent) : UNMEASURED};
        for (enum counter counter = 0; visitor->counter && counter < LENGTH(values); counter++)
            if (values[counter] != UNMEASURED && snapshot->time_ns >= 0)
                visitor->counter(visitor->context, counter, snapshot->time_ns, values[counter]);
    }
}

static bool is_of_process(const struct event *event, const struct process *process)
{
    return event->pid == process->pid &&
           (!event->process_start_time || event->process_start_time == process->start_time);
}

void walk_profile(struct walk *walk, const struct process *process)
{
    const struct profile *profile = walk->job->profile;
    int64_t end_ns = process->start_time - profile->session.start_time + process->elapsed_ns;
    struct placed_profile placed = {profile, process->pid, 0, clamp64(end_ns, 0, profile->session.elapsed_ns)};
    if (walk->visitor->process)
        walk->visitor->process(walk->visitor->context, process);
    int64_t number = 0, last_call_ns = UNMEASURED;
    list_each(event, &profile->events)
        if (is_of_process(event, process)) {
            walk_event(walk, event, ++number, placed.end_ns);
            last_call_ns = max64(last_call_ns, event->call_ns);
        }
    /* A list of events leaves these out, but a picture needs the command that hung. */
    list_each(event, &profile->in_flight)
        if (walk->visitor->by_start && is_of_process(event, process) && event->call_ns > last_call_ns)
            walk_event(walk, event, ++number, placed.end_ns);
    ordering_flush(&walk->ordering, INT64_MAX);
    ordering_clear(&walk->ordering);
    walk_snapshots(walk);
    walk_blocked_calls(walk, placed);
    walk_gaps(walk, placed);
}
