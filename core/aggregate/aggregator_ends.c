/* Counts each command as it ends, with those of its times that can be believed. */
#include "core/aggregate/events.h"
#include "core/aggregate/idle/idle_attribution.h"
#include "core/aggregate/operation_rows.h"
#include "core/aggregate/state/driver_times.h"
#include "core/aggregate/state/stats_batch.h"

/* The ends of one batch are all seen within this time. */
#define BATCH_SEEN_WITHIN_NS (100 * MILLISECOND)

/* The first command's times looked sound only until the second had the very same. */
static void distrust_first(struct aggregator *aggregator, struct device_state *device)
{
    struct command *first = list_last(&device->ended);
    struct operation_state *operation = first ? operation_of(aggregator, first) : NULL;
    if (!operation || first->outcome != OUTCOME_SUCCEEDED)
        return;
    struct operation_stats *stats = operation_stats(operation);
    first->outcome = OUTCOME_UNTIMED;
    operation->result.untimed++;
    operation->result.timed_bytes = 0;
    operation->work_items_per_second = (struct weighted_sum){0};
    stats_free(&stats->time_ns);
    stats_free(&stats->wait_ns);
    list_each(shape, &operation->shapes)
        stats_free(&shape->result.time_ns);
    list_free(&device->clock.bounds);
    list_free(&device->clock.early_probes);
    device->clock = (struct clock_map){0};
    device->timed = 0;
    union listed_command *listed = list_at(&aggregator->events, first->event);
    if (listed)
        listed->command = *first;
}

/* Keeps the times that can be believed. False if the duration is not among them. */
static bool take_times(struct aggregator *aggregator, struct device_state *device, struct command *command,
                       const int64_t *times)
{
    bool repeated =
        device->last_times[END] == times[END] && same_three(device->last_times, times) && !device->may_share_times;
#pragma GCC unroll 4
    for (int i = QUEUED; i < TIME_COUNT; i++)
        device->last_times[i] = command->times[i] = times[i];
    if (unlikely(repeated && device->timed == 1 && is_device_time(times[START])))
        distrust_first(aggregator, device);
    if (unlikely(repeated || !has_duration(times)))
        return false;
    if (unlikely(!has_queued_time(times))) {
        /* rusticl 22 has no timer, and answers 0, 1, 2, 3. */
        if (!device->result.clock.resolution_ns)
            return false;
        command->times[QUEUED] = UNMEASURED;
    }
    if (unlikely(!is_device_time(times[SUBMIT]) || times[SUBMIT] > times[START] ||
                 times[SUBMIT] < command->times[QUEUED]))
        command->times[SUBMIT] = UNMEASURED;
    return true;
}

ALWAYS_INLINE void count_times(struct aggregator *aggregator, struct operation_state *operation,
                               struct device_state *device, const struct command *command)
{
    int64_t duration_ns = command->times[END] - command->times[START];
    device->timed++;
    clock_map_add_command(&device->clock, &command->host_view, command->times);
    if (command->kind == KIND_TRANSFER)
        operation->result.timed_bytes += command->bytes;
    if (command->work_items > 0 && duration_ns)
        add_weighted(&operation->work_items_per_second, (double)command->work_items, (double)duration_ns * 1e-9);
    stats_batch_count(aggregator, operation, command);
}

ALWAYS_INLINE void count_success(struct aggregator *aggregator, struct operation_state *operation,
                                 struct device_state *device, struct command *command, bool timed)
{
    command->outcome = timed ? OUTCOME_SUCCEEDED : OUTCOME_UNTIMED;
    operation->result.untimed += !timed;
    events_publish(aggregator, command);
    if (!aggregator_follows_host(aggregator))
        return;
    if (timed && likely(!aggregator->listener))
        count_times(aggregator, operation, device, command);
    if (!timed || !idle_add_next_of_queue(device, command))
        idle_add_command(aggregator, device, command);
}

static __attribute__((noinline)) void count_rare_success(struct aggregator *aggregator, struct device_state *device,
                                                         struct command *command, bool timed)
{
    struct operation_state *operation = operation_of(aggregator, command);
    if (operation)
        count_success(aggregator, operation, device, command, timed);
}

void aggregator_decide(struct aggregator *aggregator, struct device_state *device, const struct command *next)
{
    for (size_t i = device->undecided.count; i-- > 0;) {
        struct command command = device->undecided.items[i];
        bool precedes = next && next->queue == command.queue;
        if (next && !precedes && next->host_view.seen_ns - command.host_view.seen_ns < BATCH_SEEN_WITHIN_NS &&
            device->undecided.count < RECENT_QUEUES)
            continue;
        command.flags |= precedes ? next->flags & COMMAND_IN_BATCH : 0;
        /* While it is listed, no time after its start is attributed. */
        count_rare_success(aggregator, device, &command, !(command.flags & COMMAND_IN_BATCH));
        device->undecided.items[i] = device->undecided.items[--device->undecided.count];
    }
}

/* For a command that has a duration, but whose times may not mean what they say. */
static __attribute__((noinline)) void count_doubted(struct aggregator *aggregator, struct operation_state *operation,
                                                    struct device_state *device, struct command *command)
{
    enum times_meaning meaning = driver_times_judge(device, command, operation->api);
    if (meaning == TIMES_OF_HOST) {
        command->outcome = OUTCOME_UNTIMED;
        operation->result.untimed++;
        operation->result.timed_on_host++;
        events_publish(aggregator, command);
        return;
    }
    if (!device->may_share_times || !is_work(command->kind)) {
        count_rare_success(aggregator, device, command, true);
        return;
    }
    command->flags |= meaning == TIMES_OF_BATCH ? COMMAND_IN_BATCH : 0;
    if (!aggregator->listener)
        clock_map_add_command(&device->clock, &command->host_view, command->times);
    command->outcome = OUTCOME_SUCCEEDED;
    command->flight = IN_FLIGHT; /* so that a pass in the meantime stops short of it */
    aggregator_decide(aggregator, device, command);
    command->flight = SLOT_FREE;
    /* Statistics cannot be taken back, and only the next end tells whether this command began a batch. */
    struct command *undecided = meaning == TIMES_OWN ? list_push(&device->undecided) : NULL;
    if (undecided)
        *undecided = *command;
    else
        count_rare_success(aggregator, device, command, meaning == TIMES_OWN);
}

void aggregator_count_unasked(struct aggregator *aggregator, struct operation *operation, int64_t count)
{
    struct device_state *device = list_at(&aggregator->devices, operation->device);
    operation->unsampled += count;
    aggregator->left_unasked = true;
    if (device)
        device->result.not_asked += count;
}

static __attribute__((noinline)) void count_end_without_times(struct aggregator *aggregator,
                                                              struct operation *operation, struct command *command,
                                                              int64_t status)
{
    if (status == STATUS_NOT_ASKED) {
        command->outcome = OUTCOME_UNSAMPLED;
        aggregator_count_unasked(aggregator, operation, 1);
        if (command->kind == KIND_TRANSFER)
            count_bytes(aggregator, operation, command->scope, command->bytes);
    } else {
        operation_count_failed_command(operation, command, status);
    }
    events_publish(aggregator, command);
}

bool aggregator_take_end(struct aggregator *aggregator, const struct record *record)
{
    struct command *command = list_at(&aggregator->slots, record->slot);
    if (unlikely(!command || command->flight == SLOT_FREE))
        return false;
    struct operation_state *operation = command->flight == IN_FLIGHT ? operation_of(aggregator, command) : NULL;
    struct device_state *device = list_at(&aggregator->devices, command->device);
    command->flight = SLOT_FREE;
    if (!operation || !device)
        return true;

    command->host_view.seen_ns = max64(record->time_ns, command->host_view.return_ns);
    if (unlikely(record->status == STATUS_ABANDONED)) {
        command->flight = IN_FLIGHT;
        command->flags |= COMMAND_ABANDONED;
        return true;
    }
    operation->result.unfinished--;
    if (unlikely(record->status)) {
        count_end_without_times(aggregator, &operation->result, command, record->status);
        return true;
    }
    operation->result.succeeded++;
    if (command->kind == KIND_TRANSFER)
        count_bytes(aggregator, &operation->result, command->scope, command->bytes);
    if (unlikely(!take_times(aggregator, device, command, record->times)))
        count_rare_success(aggregator, device, command, false);
    else if (likely(driver_times_are_plain(device, command)))
        count_success(aggregator, operation, device, command, true);
    else
        count_doubted(aggregator, operation, device, command);
    return true;
}
