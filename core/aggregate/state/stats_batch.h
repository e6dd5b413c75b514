/*
 * The statistics of an operation, and of its work sizes. One thread at a time, as part of an aggregator.
 *
 * With thousands of kernels in turn, each addition would miss the cache several times. So then a kernel's launches
 * collect in a batch, and are added together. Readers need not know: operation_stats() adds the batch first.
 */
#pragma once

#include "core/aggregate/state/state.h"

/* The statistics of this many work sizes stay in the cache. */
enum { CACHED_SHAPES = 256 };

/* Up to date, and so then are the operation's work sizes. */
struct operation_stats *operation_stats(struct operation_state *operation);

/* A kernel's only work size has no statistics of its own, since they would be the kernel's. This gives it a copy. */
bool stats_batch_fill_lone_shape(struct operation_state *kernel);

/* Gives the kernel's batch room for another launch. False if memory is short. */
bool stats_batch_make_room(struct operation_state *kernel);

void stats_batch_fetch_ahead(const operation_state_list *kernels, size_t row);

/* Call it some time before a launch of this kernel is counted or watched. */
ALWAYS_INLINE void stats_batch_expect(const struct aggregator *aggregator, const struct command *launch)
{
    if (unlikely(aggregator->shapes > CACHED_SHAPES) && launch->kind == KIND_KERNEL)
        stats_batch_fetch_ahead(&aggregator->operations[KIND_KERNEL], (size_t)launch->row);
}

ALWAYS_INLINE void stats_batch_add_now(struct operation_state *operation, struct batched_launch launch)
{
    struct operation_stats *stats = &operation->without_batch;
    if (launch.for_watch) {
        struct shape_state *shape = list_at(&operation->shapes, launch.shape);
        if (shape && !shape->result.pooled)
            watch_add(&shape->watch, &stats->anomalies, launch.start_ns, launch.duration_ns);
        return;
    }
    stats_add(&stats->time_ns, launch.duration_ns);
    if (likely(launch.wait_ns != UNMEASURED))
        stats_add(&stats->wait_ns, launch.wait_ns);
    if (operation->shapes.count > 1 && (size_t)launch.shape < operation->shapes.count)
        stats_add(&operation->shapes.items[launch.shape].result.time_ns, launch.duration_ns);
}

ALWAYS_INLINE void stats_batch_put_off(struct operation_state *kernel, struct batched_launch launch)
{
    if (likely(kernel->batch.count < kernel->batch.capacity) || stats_batch_make_room(kernel))
        kernel->batch.items[kernel->batch.count++] = launch;
    else
        stats_batch_add_now(kernel, launch);
}

/* Counts a command that was timed. */
ALWAYS_INLINE void stats_batch_count(const struct aggregator *aggregator, struct operation_state *operation,
                                     const struct command *command)
{
    const int64_t *times = command->times;
    struct batched_launch launch = {command->shape, false, times[END] - times[START],
                                    .wait_ns = likely(times[QUEUED] != UNMEASURED) ? times[START] - times[QUEUED]
                                                                                   : UNMEASURED};
    if (unlikely(aggregator->shapes > CACHED_SHAPES) && command->kind == KIND_KERNEL)
        stats_batch_put_off(operation, launch);
    else
        stats_batch_add_now(operation, launch);
}

/* Shows a launch, which began at `start_ns` on the host's clock, to the watch of its work size. */
ALWAYS_INLINE void stats_batch_watch(const struct aggregator *aggregator, struct operation_state *kernel,
                                     const struct command *command, int64_t start_ns)
{
    struct batched_launch launch = {command->shape, true, command->times[END] - command->times[START], {start_ns}};
    if (unlikely(aggregator->shapes > CACHED_SHAPES))
        stats_batch_put_off(kernel, launch);
    else
        stats_batch_add_now(kernel, launch);
}
