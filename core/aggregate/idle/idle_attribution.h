/*
 * Attributes every moment of a device's time: it was busy, or idle for one cause. One thread at a time.
 *
 *     host     own code [enqueue A][------ clFinish ------] own code  [enqueue B]
 *     device                          [==== A ====]                                [== B ==]
 *     cause    start-up |   latency   |   busy    | round | host code | round trip |  busy
 *                                                   trip
 *
 * Before a command is enqueued, an idle device is waiting for the host, so the cause is what call_history.h says that
 * the host was doing. From the enqueue to the start it is latency, or a round trip if the host had just waited.
 * Whatever the cause would be, time that clprof spent on its own work is clprof's. docs/diagnosis.md lists the other
 * causes.
 *
 * Time is attributed from left to right, once, and `attributed_until_ns` says how far. Commands end out of order, so
 * they collect in their device's `ended` list. Now and then a pass sorts them by start, and takes those that no command
 * still in flight can have preceded. causes.h does the rest.
 */
#pragma once

#include "core/aggregate/state/state.h"

/* Takes a command that succeeded. */
void idle_add_command(struct aggregator *aggregator, struct device_state *device, const struct command *command);

enum { COMMANDS_PER_PASS = 1024 };

/* The call history has room for this many spans, and for its `extra_spans`. */
enum { MAX_SPANS = 8192 };

/* The same for a timed command, if it only follows the last that ended on its queue. False if it needs more. */
ALWAYS_INLINE bool idle_add_next_of_queue(struct device_state *device, const struct command *command)
{
    command_list *ended = &device->ended;
    size_t count = ended->count;
    if (unlikely(count - 1 >= COMMANDS_PER_PASS - 2 + (size_t)device->pass_delay || count >= ended->capacity ||
                 ended->items[count - 1].queue != command->queue))
        return false;
    ended->items[ended->count++] = *command;
    return true;
}

/* Brings every device up to `time_ns`, or unless forced as near as is certain. Returns where the last one stands. */
int64_t idle_catch_up(struct aggregator *aggregator, int64_t time_ns, bool force);

/* Drops the calls before `time_ns` from the history, once the estimates of savings have used them. */
void idle_forget_calls(struct aggregator *aggregator, int64_t time_ns);

/* Counts the samples up to `until_ns`. Every device's time must have been attributed that far. */
void idle_count_samples(struct aggregator *aggregator, int64_t until_ns);

/* Attributes all that is left, up to `end_ns`, where the history must have a mark. */
void idle_finish(struct aggregator *aggregator, int64_t end_ns);
