/* Counts each command as it is enqueued, and keeps it in a slot until it ends. */
#include "core/aggregate/events.h"
#include "core/aggregate/idle/idle_attribution.h"
#include "core/aggregate/operation_rows.h"
#include "core/aggregate/state/stats_batch.h"

enum { THREADS_STARTING_AT_ONCE = 4096 };

static bool has_sizes(const struct shape *shape, const struct detail *detail)
{
    return shape->global.count == detail->dimensions && !shape->pooled &&
           same_three(shape->global.values, detail->global) && same_three(shape->local.values, detail->local);
}

static void count_launch(struct aggregator *aggregator, struct operation_state *kernel, const struct detail *detail,
                         struct command *command)
{
    aggregator->launches++;
    stats_batch_expect(aggregator, command);
    struct shape_state *shape = list_at(&kernel->shapes, kernel->last_shape);
    if (unlikely(!shape || !has_sizes(&shape->result, detail))) {
        kernel->last_shape = operation_find_shape(aggregator, kernel, detail);
        shape = list_at(&kernel->shapes, kernel->last_shape);
    }
    command->shape = (int32_t)kernel->last_shape;
    /* PoCL compiles again for the first launch with an offset, which is mostly the second, and after a new build. */
    if (shape &&
        (unlikely(++shape->result.count <= 2) || unlikely(shape->builds_seen != aggregator->profile.builds.count))) {
        shape->builds_seen = aggregator->profile.builds.count;
        if (shape->result.count == 1 || kernel->result.accelerator_type == ACCELERATOR_CPU)
            command->flags |= COMMAND_MAY_COMPILE;
    }
    command->work_items = detail->global[0] * (detail->dimensions > 1 ? detail->global[1] : 1) *
                          (detail->dimensions > 2 ? detail->global[2] : 1);
    if (detail->flags & COMMAND_BOUND && aggregator->profile.session.options.detailed) {
        add_weighted(&kernel->memory_bytes, (double)detail->bytes, 1);
        int64_t required = detail->bytes + detail->local_bytes + max64(kernel->result.metadata.local_memory_bytes, 0);
        kernel->result.memory_required_bytes = max64(kernel->result.memory_required_bytes, required);
    }
}

/* A named session may time fewer commands than the process does. */
static bool is_sampled(const struct aggregator *aggregator, const struct record *record)
{
    double wanted = aggregator->profile.session.options.sample_rate * SAMPLE_SCALE;
    return record->slot &&
           (likely(wanted + 1 >= (double)aggregator->sample_rate) ||
            (double)hash_below((uint64_t)aggregator->commands_ever, (uint64_t)aggregator->sample_rate) < wanted);
}

static __attribute__((noinline)) void count_on_new_queue(struct aggregator *aggregator, const struct command *command)
{
    struct device_state *device = list_at(&aggregator->devices, command->device);
    size_t index = (size_t)command->queue - 1;
    struct queue_state *queue = index < MAX_QUEUES ? list_reach(&aggregator->queues, index)
                                : device           ? &device->other_queues
                                                   : NULL;
    if (queue) {
        queue->result.device = command->device;
        queue->result.commands++;
    }
}

static void count_on_queue(struct aggregator *aggregator, const struct command *command)
{
    struct queue_state *queue = list_at(&aggregator->queues, command->queue - 1);
    if (likely(queue && queue->result.commands))
        queue->result.commands++;
    else
        count_on_new_queue(aggregator, command);
}

bool aggregator_follow_data(struct aggregator *aggregator, struct operation *transfer, const struct detail *detail)
{
    enum flow flow = data_flow_add(&aggregator->flow, detail, aggregator->launches);
    transfer->repeated_bytes += flow == FLOW_REPEATED ? detail->bytes : 0;
    transfer->returned_bytes += flow == FLOW_RETURNED ? detail->bytes : 0;
    return flow != FLOW_NEW;
}

static void begin_command(struct aggregator *aggregator, const struct record *record, struct operation_state *operation,
                          struct command *command)
{
    const struct detail *detail = record->detail;
    /* Member by member: a literal would clear the times as well, slowly. */
    command->flight = SLOT_FREE;
    command->outcome = OUTCOME_UNFINISHED;
    command->error = 0;
    command->kind = detail->kind;
    command->row = (int32_t)(operation - operations_of_kind(aggregator, detail->kind)->items);
    command->shape = -1;
    command->event = events_count(aggregator) ? (int32_t)aggregator->events.count - 1 : -1;
    command->device = detail->device - 1;
    command->queue = detail->queue;
    command->thread = (int32_t)record->thread;
    command->scope = (int32_t)record->scope;
    command->site = detail->site;
    command->flags = detail->flags;
    command->host_view = (struct host_view){
        record->duration_ns == UNMEASURED ? UNMEASURED : record->time_ns - record->duration_ns, record->time_ns};
    command->bytes = detail->bytes;
    command->work_items = 0;
    operation->result.count++;
    /* Boyer and Moore's vote finds the site of most of them. */
    if (!operation->site_votes)
        operation->site = detail->site;
    operation->site_votes += operation->site == detail->site ? 1 : -1;

    if (unlikely(detail->status)) {
        operation_count_failed_command(&operation->result, command, detail->status);
    } else if (is_sampled(aggregator, record) && record->duration_ns != UNMEASURED) {
        command->flight = IN_FLIGHT;
        operation->result.unfinished++;
    } else {
        command->outcome = OUTCOME_UNSAMPLED;
        operation->result.unsampled++;
        if (command->kind == KIND_TRANSFER)
            count_bytes(aggregator, &operation->result, command->scope, command->bytes);
    }
    if (likely(!detail->status))
        count_on_queue(aggregator, command);
    if (detail->kind == KIND_KERNEL && !detail->status) {
        count_launch(aggregator, operation, detail, command);
        struct scope_state *scope = list_at(&aggregator->scopes, record->scope - 1);
        if (scope)
            scope->launches++;
    } else if (unlikely(detail->bytes >= SMALL_TRANSFER_BYTES) && detail->kind == KIND_TRANSFER && !detail->status) {
        command->flags |= aggregator_follow_data(aggregator, &operation->result, detail) ? COMMAND_REPEATS : 0;
    }
    if (unlikely(aggregator->listener))
        command->number = (uint32_t)aggregator->commands;
    events_publish(aggregator, command);
}

/* False if the command was not abandoned. It stays unfinished, and the time in which it may have run has no cause. */
static __attribute__((noinline)) bool evict_abandoned(struct aggregator *aggregator, struct command *command)
{
    struct device_state *device = list_at(&aggregator->devices, command->device);
    if (command->flight != IN_FLIGHT || !(command->flags & COMMAND_ABANDONED) || !device)
        return false;
    command->flight = SLOT_FREE;
    events_publish(aggregator, command);
    if (aggregator_follows_host(aggregator))
        idle_add_command(aggregator, device, command);
    return true;
}

void aggregator_give_up_ends(struct aggregator *aggregator)
{
    list_each(command, &aggregator->slots) {
        struct operation_state *operation = command->flight == IN_FLIGHT ? operation_of(aggregator, command) : NULL;
        if (!operation || command->flags & COMMAND_ABANDONED)
            continue;
        operation->result.unfinished--;
        operation->result.unsampled++;
        command->outcome = OUTCOME_UNSAMPLED;
        command->host_view.seen_ns = aggregator->now_ns;
        command->flags |= COMMAND_ABANDONED;
        evict_abandoned(aggregator, command);
    }
}

bool aggregator_take_enqueue(struct aggregator *aggregator, const struct record *record, bool last_try)
{
    /* A thread takes a run of slots only to use it, so a slot further out than that is damage. */
    if (unlikely((size_t)record->slot >= aggregator->slots.count) &&
        ((uint64_t)record->slot >
         (uint64_t)SLOT_RUN * (uint64_t)(aggregator->commands_ever + THREADS_STARTING_AT_ONCE)))
        return false;
    /* Slot 0 serves those that have none. */
    struct command *command = list_reach(&aggregator->slots, (size_t)record->slot);
    if (unlikely(!command || (record->slot && command->flight != SLOT_FREE)) &&
        (!command || (!evict_abandoned(aggregator, command) && !last_try)))
        return false;

    bool wanted = false;
    struct operation_state *operation =
        record->time_ns >= aggregator->begin_ns ? aggregator_find_operation(aggregator, record->detail, &wanted) : NULL;
    if (unlikely(wanted && !operation && !last_try))
        return false;
    aggregator->commands_ever++;
    if (operation)
        begin_command(aggregator, record, operation, command);
    if (!operation || command->flight != IN_FLIGHT)
        command->flight = IGNORED;
    return operation || !wanted;
}
