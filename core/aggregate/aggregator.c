#include "core/aggregate/aggregator.h"

#include "core/aggregate/events.h"
#include "core/aggregate/idle/host_history.h"
#include "core/aggregate/parts.h"
#include "core/aggregate/state/stats_batch.h"
#include "core/base/text.h"
#include "core/format/saved.h"

bool aggregator_start(struct aggregator *aggregator, struct profile *intro)
{
    aggregator->profile = *intro;
    *intro = (struct profile){0};
    aggregator->knows_overlap = true;
    aggregator->calls.paused = !aggregator->profile.session.options.enabled;
    aggregator->sample_rate = round64(aggregator->profile.session.options.sample_rate * SAMPLE_SCALE);
    bool started = list_reach(&aggregator->api, API_COUNT - 1);
    list_each(row, &aggregator->api)
        row->name = text_copy(api_name(row - aggregator->api.items));
    return started;
}

void aggregator_reset(struct aggregator *aggregator, int64_t time_ns)
{
    fields_clear(&aggregator_layout, aggregator);
    fields_clear(&samples_layout, &aggregator->samples);
    struct memory *memory = &aggregator->profile.memory;
    *memory = (struct memory){.peak_bytes = memory->live_bytes,
                              .live_bytes = memory->live_bytes,
                              .live_objects = memory->live_objects,
                              .peak_objects = memory->live_objects};
    aggregator->begin_ns = aggregator->now_ns = aggregator->calls.begin_ns = aggregator->paused_since_ns = time_ns;
    aggregator->begin_cpu_ns = UNMEASURED;
    list_each(command, &aggregator->slots)
        command->flight = command->flight == SLOT_FREE ? SLOT_FREE : IGNORED;
    list_each(device, &aggregator->devices) {
        device->result.peak_memory_bytes = device->live_bytes;
        device->attributed_until_ns = time_ns;
    }
}

/* What is left of a call's duration without clprof's own work. */
static __attribute__((noinline)) int64_t without_own_work(struct aggregator *aggregator, struct own_span call,
                                                          bool waits)
{
    int64_t own_ns = call_history_own_part_ns(&aggregator->calls, call);
    /* The history is about to add the whole call to its waits. */
    if (waits && call.end_ns - call.start_ns >= TRIVIAL_NS)
        aggregator->calls.waiting_ns -= own_ns;
    return call.end_ns - call.start_ns - own_ns;
}

static bool sets_argument(int64_t api)
{
    return api == API_clSetKernelArg || api == API_clSetKernelArgSVMPointer || api == API_clSetKernelArgMemPointerINTEL;
}

ALWAYS_INLINE void add_to_history(struct aggregator *aggregator, struct timed_call call)
{
    if (call_history_extend_run(&aggregator->calls, call.end_ns, call.duration_ns, call.place))
        return;
    /* With no pointer to `call` itself, that stays in registers. */
    struct timed_call copy = call;
    host_history_add_call(aggregator, &copy);
}

ALWAYS_INLINE void take_call(struct aggregator *aggregator, const struct record *record)
{
    struct call_history *history = &aggregator->calls;
    int64_t end_ns = record->time_ns, duration_ns = record->duration_ns, net_ns = duration_ns;
    bool enqueues = record->kind == RECORD_COMMAND, blocks = enqueues && record->detail->flags & COMMAND_BLOCKING;
    if (duration_ns == UNMEASURED) {
        count_calls(aggregator, record->api, record->site, record->status, 1, 0);
        history->untimed_ns += history->argument_call_ns;
        return;
    }
    if (unlikely(end_ns - duration_ns < history->own_until_ns))
        net_ns = without_own_work(aggregator, (struct own_span){end_ns - duration_ns, end_ns, record->thread},
                                  blocks || api_role(record->api) == ROLE_WAITS);
    struct api_row *row = count_calls(aggregator, record->api, record->site, record->status, 1, net_ns);
    if (unlikely(!row))
        return;
    stats_add(&row->time_ns, net_ns);
    if (!enqueues && sets_argument(record->api) && duration_ns < QUICK_CALL_NS)
        history->argument_call_ns = duration_ns;
    /* Untimed calls are taken to have come just before this one, and each to have lasted as long as the last timed. */
    if (history->untimed_ns) {
        add_to_history(aggregator,
                       (struct timed_call){end_ns - duration_ns, history->untimed_ns, {API_clSetKernelArg + 1}});
        history->untimed_ns = 0;
    }
    struct call_place place = {(int32_t)record->api + 1, (int32_t)record->site, (int32_t)record->scope};
    add_to_history(aggregator,
                   (struct timed_call){end_ns, duration_ns, place, enqueues, blocks, (int32_t)record->thread});
}

static bool take_scope(struct aggregator *aggregator, const struct record *record)
{
    struct scope_state *state = list_at(&aggregator->scopes, record->ended_scope - 1);
    if (!state || !state->result.name)
        return false;
    struct scope *scope = &state->result;
    int64_t start_ns = record->time_ns - max64(record->duration_ns, 0);
    /* It belongs to the time before a reset. An event of the program's own may be dated earlier. */
    if (start_ns < aggregator->begin_ns && state->parent != TIMER_PARENT)
        return true;
    scope->count++;
    if (record->duration_ns == UNMEASURED)
        return true;
    stats_add(&scope->time_ns, record->duration_ns);
    bool exact = record->inner_ns != UNMEASURED && scope->self_ns != UNMEASURED;
    scope->self_ns = measured_if(exact, scope->self_ns + max64(record->duration_ns - record->inner_ns, 0));

    if (state->parent != TIMER_PARENT)
        return true;
    struct command *event = events_count(aggregator), own = {.kind = KIND_USER,
                                                             .outcome = OUTCOME_SUCCEEDED,
                                                             .row = (int32_t)record->ended_scope - 1,
                                                             .thread = (int32_t)record->thread,
                                                             .host_view = {start_ns, record->time_ns, record->time_ns}};
    if (event)
        *event = own;
    if (aggregator->listener)
        events_announce(aggregator, &own);
    return true;
}

static bool take_fact(struct aggregator *aggregator, const struct record *record)
{
    if (aggregator->is_replay) {
        aggregator_replay_fact(aggregator, record);
        return true;
    }
    if (record->fact.kind == FACT_RESET)
        aggregator_reset(aggregator, record->time_ns);
    return aggregator_take_fact(aggregator, record);
}

ALWAYS_INLINE bool take(void *context, const struct record *record, bool last_try)
{
    struct aggregator *aggregator = context;
    aggregator->now_ns = max64(aggregator->now_ns, record->time_ns);
    if (record->kind == RECORD_CALL) {
        take_call(aggregator, record);
        return true;
    }
    bool known = record->kind == RECORD_DONE      ? aggregator_take_end(aggregator, record)
                 : record->kind == RECORD_COMMAND ? aggregator_take_enqueue(aggregator, record, last_try)
                 : record->kind == RECORD_SCOPE   ? take_scope(aggregator, record)
                                                  : take_fact(aggregator, record);
    if (unlikely(!known)) {
        if (!last_try)
            return false;
        aggregator->profile.losses[LOSS_ORPHANS]++;
    }
    if (record->kind == RECORD_COMMAND) {
        take_call(aggregator, record);
        if (unlikely(aggregator->calls.open_maps || record->detail->flags & COMMAND_MAPS) &&
            !call_history_note_maps(&aggregator->calls, record->detail))
            aggregator_out_of_memory(aggregator);
    }
    return true;
}

bool aggregator_take(void *aggregator, const struct record *record, bool last_try)
{
    return take(aggregator, record, last_try);
}

bool aggregator_read(struct aggregator *aggregator, struct merge_reader *reader, int64_t until_ns, int64_t most_bytes)
{
    return merge_reader_run_inline(reader, (struct record_handler){aggregator, take}, until_ns, most_bytes);
}

bool aggregator_done(struct aggregator *aggregator, const struct record *record)
{
    return aggregator_take_end(aggregator, record);
}

void aggregator_settle(struct aggregator *aggregator)
{
    list_each(device, &aggregator->devices)
        aggregator_decide(aggregator, device, NULL);
}

void aggregator_visit(struct aggregator *aggregator, bool with_api,
                      void (*visit)(void *, const char *, int64_t, const struct stats *), void *context)
{
    aggregator_settle(aggregator);
    each_operation_state(operation, aggregator) if (operation->result.name && operation->result.count)
        visit(context, operation->result.name, operation->result.count, &operation_stats(operation)->time_ns);
    list_each(scope, &aggregator->scopes)
        if (scope->result.name && scope->result.count)
            visit(context, scope->result.name, scope->result.count, &scope->result.time_ns);
    list_each(row, &aggregator->api)
        if (with_api && row->name && row->count)
            visit(context, row->name, row->count, &row->time_ns);
}

bool aggregator_copy(struct aggregator *to, const struct aggregator *from)
{
    return fields_copy(&aggregator_layout, to, from);
}

bool aggregator_branch(struct aggregator *to, const struct aggregator *from, int64_t time_ns)
{
    /* That leaves the row of the process empty. */
    bool whole = fields_copy_kept(&aggregator_layout, to, from) && to->profile.processes.count &&
                 fields_copy(&process_layout, to->profile.processes.items, from->profile.processes.items);
    aggregator_reset(to, time_ns);
    return whole;
}

bool aggregator_save(const struct aggregator *aggregator, FILE *out)
{
    return fields_save(&aggregator_layout, aggregator, out);
}

void aggregator_free(struct aggregator *aggregator)
{
    fields_free(&aggregator_layout, aggregator);
}
