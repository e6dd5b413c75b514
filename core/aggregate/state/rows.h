/* Finds the rows of an aggregator that a call or a command counts in, and adds to them. One thread at a time. */
#pragma once

#include "core/aggregate/state/state.h"

static inline operation_state_list *operations_of_kind(struct aggregator *aggregator, uint32_t kind)
{
    return &aggregator->operations[kind < OPERATION_LISTS ? kind : OPERATION_LISTS - 1];
}

#define each_operation_state(operation, aggregator)                                                                    \
    for (int operation##_kind = 0; operation##_kind < OPERATION_LISTS; operation##_kind++)                             \
        list_each(operation, &(aggregator)->operations[operation##_kind])

static inline struct operation_state *operation_of(struct aggregator *aggregator, const struct command *command)
{
    return list_at(operations_of_kind(aggregator, command->kind), command->row);
}

static inline bool is_work(int64_t kind)
{
    return kind != KIND_MARKER && kind != KIND_BARRIER;
}

/* Returns the function's row, or NULL if the session counts no calls. */
ALWAYS_INLINE struct api_row *count_calls(struct aggregator *aggregator, int64_t api, int64_t site_number, bool failed,
                                          int64_t count, int64_t total_ns)
{
    struct api_row *row = list_at(&aggregator->api, api);
    if (unlikely(!row || !aggregator->profile.session.options.detailed))
        return NULL;
    row->count += count;
    if (unlikely(failed))
        row->errors += count;
    struct site_state *site = site_number ? list_at(&aggregator->sites, site_number - 1) : NULL;
    if (site) {
        site->api = api;
        site->result.count += count;
        site->result.host_ns += max64(total_ns, 0);
    }
    return row;
}

static inline void count_bytes(struct aggregator *aggregator, struct operation *transfer, int64_t scope_number,
                               int64_t bytes)
{
    transfer->bytes += bytes;
    struct scope_state *scope = list_at(&aggregator->scopes, scope_number - 1);
    if (scope)
        scope->transferred_bytes += bytes;
}

static inline void count_device_time(struct aggregator *aggregator, int64_t scope_number, int64_t site_number,
                                     int64_t duration_ns)
{
    struct scope_state *scope = list_at(&aggregator->scopes, scope_number - 1);
    if (scope)
        scope->device_ns += duration_ns;
    struct site_state *site = list_at(&aggregator->sites, site_number - 1);
    if (site)
        site->result.device_ns += duration_ns;
}

static inline int64_t measured_if(bool measured, int64_t value)
{
    return measured ? value : UNMEASURED;
}
