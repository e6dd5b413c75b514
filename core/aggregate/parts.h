/* What the files of the aggregator share among themselves. Those that take a record return false if it does not fit. */
#pragma once

#include "core/aggregate/state/state.h"

bool aggregator_take_fact(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_totals(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_upload(struct aggregator *aggregator, const struct record *record);
bool aggregator_take_enqueue(struct aggregator *aggregator, const struct record *record, bool last_try);
bool aggregator_take_end(struct aggregator *aggregator, const struct record *record);

/* Counts the device's undecided commands that `next`, which has just ended, decides. If it is NULL, all of them. */
void aggregator_decide(struct aggregator *aggregator, struct device_state *device, const struct command *next);

/* Counts the commands in flight as not timed, because the records of their ends are gone. */
void aggregator_give_up_ends(struct aggregator *aggregator);

/* Counts commands whose events were released unasked. */
void aggregator_count_unasked(struct aggregator *aggregator, struct operation *operation, int64_t count);

/* Counts a large transfer by what data_flow.h says of it. True if it may be needless. */
bool aggregator_follow_data(struct aggregator *aggregator, struct operation *transfer, const struct detail *detail);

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
