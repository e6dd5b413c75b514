#include "core/aggregate/state/stats_batch.h"

enum { BATCH_LENGTH = 32, CACHE_LINE_BYTES = 64, ROWS_AHEAD = 3 };

struct operation_stats *operation_stats(struct operation_state *operation)
{
    list_each(launch, &operation->batch)
        stats_batch_add_now(operation, *launch);
    operation->batch.count = 0;
    return &operation->without_batch;
}

bool stats_batch_make_room(struct operation_state *kernel)
{
    if (kernel->batch.count >= BATCH_LENGTH)
        operation_stats(kernel);
    return list_reserve(&kernel->batch, BATCH_LENGTH);
}

static void prefetch(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)bytes + offset);
    __builtin_prefetch((const char *)bytes + size - 1);
}

/* Kernels are numbered in the order of their first launches, and programs tend to keep to that order. */
void stats_batch_fetch_ahead(const operation_state_list *kernels, size_t row)
{
    const struct operation_state *later = list_at(kernels, row + 2 * ROWS_AHEAD),
                                 *soon = list_at(kernels, row + ROWS_AHEAD);
    if (later) {
        prefetch(later, offsetof(struct operation_state, result.direction));
        __builtin_prefetch(&later->result.memory_required_bytes);
        __builtin_prefetch(&later->result.metadata.local_memory_bytes);
    }
    if (soon && soon->shapes.count && soon->batch.capacity) {
        prefetch(soon->shapes.items, offsetof(struct shape_state, result.time_ns));
        __builtin_prefetch(soon->batch.items + soon->batch.count);
    }
}

bool stats_batch_fill_lone_shape(struct operation_state *kernel)
{
    if (kernel->shapes.count != 1)
        return true;
    struct stats *own = &kernel->shapes.items[0].result.time_ns;
    stats_free(own);
    return fields_copy(&stats_layout, own, &operation_stats(kernel)->time_ns);
}
