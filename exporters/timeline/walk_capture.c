/* The parts of a timeline that come from a capture's records. Instants are on the process's clock until handed on. */
#include "exporters/timeline/idle_stretches.h"
#include "exporters/timeline/open_scopes.h"
#include "exporters/timeline/walk.h"

struct capture_walk {
    struct walk *walk;
    const struct timeline_visitor *visitor;
    struct whole_run run;
    struct replay replay;
    struct command_listener listener;
    int64_t shift_ns; /* from the process's clock to the job's */
    int64_t cpu_ns, cpu_at_ns;
    bool
        began_with_unknown; /* commands were in flight where the stretch was first read, and nothing is known of them */
    LIST(struct idle_stretches) idle;
    struct open_scopes scopes;
};

static bool is_within(const struct capture_walk *state, int64_t time_ns)
{
    return time_ns >= state->replay.period.from_ns && time_ns <= state->replay.period.to_ns;
}

static int64_t end_in_job_ns(const struct capture_walk *state)
{
    return state->replay.period.to_ns + state->shift_ns;
}

static void flush_what_is_certain(struct capture_walk *state)
{
    struct ordering *ordering = &state->walk->ordering;
    size_t slots;
    int64_t newest_ns = ordering_newest_ns(ordering) - state->shift_ns;
    ordering_flush(ordering,
                   events_oldest_in_flight_ns(&state->replay.aggregator, newest_ns, &slots) + state->shift_ns);
    /* That looked at every slot, so many commands in flight make flushes rarer. */
    ordering->flush_at += slots / 8;
}

static void hear_command(void *context, const struct heard_command *heard)
{
    struct capture_walk *state = context;
    struct ordering *ordering = &state->walk->ordering;
    const struct event *event = &heard->event;
    /* One that never ended belongs in the end of the run, however long before that it was enqueued. */
    bool is_open = heard->is_open;
    if (!is_within(state, heard->return_ns - state->shift_ns) &&
        !(is_open && state->replay.period.to_ns == state->run.end_ns))
        return;
    ordering_hold(ordering,
                  &(struct timeline_command){*event, heard->label, heard->device, 0, heard->is_roughly_placed,
                                             heard->number, heard->site, heard->scope,
                                             is_open ? end_in_job_ns(state) : 0, heard->counted_as},
                  event->call_ns != UNMEASURED ? event->call_ns : heard->return_ns);
    if (ordering->held.count >= ordering->flush_at)
        flush_what_is_certain(state);
}

static void hear_idle(void *context, const struct heard_idle *heard)
{
    struct capture_walk *state = context;
    struct period stretch = state->replay.stretch;
    bool is_from_start = !state->replay.first && !state->walk->job->own_part;
    struct timeline_idle piece = {heard->device, heard->device_name,
                                  max64(heard->start_ns, stretch.from_ns) + state->shift_ns,
                                  min64(heard->end_ns, stretch.to_ns) + state->shift_ns,
                                  is_from_start && heard->may_be_startup ? IDLE_STARTUP : heard->cause};
    if (piece.start_ns >= piece.end_ns || (state->began_with_unknown && heard->is_before_first))
        return;
    struct idle_stretches *stretches = list_reach(&state->idle, (size_t)heard->device);
    state->walk->short_of_memory |= !stretches;
    if (stretches)
        idle_stretches_add(stretches, state->visitor, &piece);
}

/* The slice has its duration as its `end_ns` so far. */
static void hand_on_slice(const struct capture_walk *state, const struct record *record, struct timeline_slice *slice)
{
    int64_t end_ns = record->time_ns + state->shift_ns;
    slice->thread = record->thread;
    slice->start_ns = end_ns - clamp64(slice->end_ns, 0, end_ns);
    slice->end_ns = end_ns;
    if (slice->name)
        state->visitor->slice(state->visitor->context, slice);
}

static void hear_call(struct capture_walk *state, const struct record *record, int64_t command)
{
    const struct aggregator *aggregator = &state->replay.aggregator;
    if (record->scope || state->scopes.threads.count)
        open_scopes_note(&state->scopes, aggregator, record->thread, record->scope,
                         record->time_ns - max64(record->duration_ns, 0));
    if (record->duration_ns == UNMEASURED || !is_within(state, record->time_ns))
        return;
    bool blocks = record->kind == RECORD_COMMAND && record->detail->flags & COMMAND_BLOCKING;
    hand_on_slice(state, record,
                  &(struct timeline_slice){api_name(record->api), .end_ns = record->duration_ns,
                                           .waits = blocks || api_role(record->api) == ROLE_WAITS, .command = command,
                                           .site = events_site_id(aggregator, record->site)});
}

static void hear_scope(struct capture_walk *state, const struct record *record)
{
    const struct aggregator *aggregator = &state->replay.aggregator;
    struct timeline_slice slice = {.end_ns = record->duration_ns};
    slice.name = events_scope_name(aggregator, record->ended_scope, &slice.depth);
    if (!slice.name)
        return;
    open_scopes_note(&state->scopes, aggregator, record->thread, events_scope_parent(aggregator, record->ended_scope),
                     record->time_ns - max64(record->duration_ns, 0));
    if (record->duration_ns != UNMEASURED && is_within(state, record->time_ns))
        hand_on_slice(state, record, &slice);
}

static void hear_snapshot(struct capture_walk *state, const struct record *record)
{
    const struct timeline_visitor *visitor = state->visitor;
    const struct snapshot_fact *snapshot = &record->fact.snapshot;
    if (record->time_ns <= state->cpu_at_ns)
        return;
    /* A counter holds from its instant on, and the share is of the interval before the snapshot. */
    if (is_within(state, record->time_ns) && state->cpu_ns != UNMEASURED)
        visitor->counter(
            visitor->context, COUNTER_CPU, max64(state->cpu_at_ns + state->shift_ns, 0),
            round64(100 * (double)(snapshot->cpu_ns - state->cpu_ns) / (double)(record->time_ns - state->cpu_at_ns)));
    if (is_within(state, record->time_ns) && snapshot->resident_bytes != UNMEASURED)
        visitor->counter(visitor->context, COUNTER_RESIDENT, record->time_ns + state->shift_ns,
                         snapshot->resident_bytes);
    state->cpu_ns = snapshot->cpu_ns;
    state->cpu_at_ns = record->time_ns;
}

static void hand_on_allocated(const struct capture_walk *state, int64_t time_ns)
{
    state->visitor->counter(state->visitor->context, COUNTER_ALLOCATED, time_ns + state->shift_ns,
                            state->replay.aggregator.profile.memory.live_bytes);
}

static void hear_sample(const struct capture_walk *state, const struct sample_fact *fact)
{
    const struct samples *samples = &state->replay.aggregator.samples;
    const struct stack_node *node = list_at(&samples->stacks, fact->stack - 1);
    if (!node || fact->weight_ns <= 0 || !is_within(state, fact->time_ns))
        return;
    const struct host_frame *frames[MAX_STACK_DEPTH];
    size_t depth = samples_frames(samples, fact->stack, frames);
    state->visitor->sample(state->visitor->context,
                           &(struct timeline_sample){fact->thread, fact->time_ns + state->shift_ns, fact->weight_ns,
                                                     node->is_blocked, fact->stack, frames, depth});
}

static void hear_fact(struct capture_walk *state, const struct record *record)
{
    const struct timeline_visitor *visitor = state->visitor;
    const struct fact *fact = &record->fact;
    if (fact->kind == FACT_SNAPSHOT && visitor->counter)
        hear_snapshot(state, record);
    if (fact->kind == FACT_SAMPLE && visitor->sample)
        hear_sample(state, &fact->sample);
    if (!is_within(state, record->time_ns))
        return;
    if (fact->kind == FACT_OWN_TIME && visitor->slice)
        hand_on_slice(state, record,
                      &(struct timeline_slice){"clprof", .end_ns = fact->own_time.duration_ns, .is_clprof = true});
    else if (fact->kind == FACT_POLLING && visitor->slice)
        hand_on_slice(
            state, record,
            &(struct timeline_slice){"clGetEventInfo (polling)", .end_ns = fact->polling.duration_ns, .waits = true});
    else if (fact->kind == FACT_MEMORY && visitor->counter)
        hand_on_allocated(state, record->time_ns);
}

static bool take(void *context, const struct record *record, bool last_try)
{
    struct capture_walk *state = context;
    const struct aggregator *aggregator = &state->replay.aggregator;
    int64_t commands = aggregator->commands;
    if (!replay_take(&state->replay, record, last_try))
        return false;
    if (record->kind == RECORD_DONE || record->time_ns > state->replay.period.to_ns)
        return true;
    if (record->kind == RECORD_FACT)
        hear_fact(state, record);
    else if (state->visitor->slice && record->kind == RECORD_SCOPE)
        hear_scope(state, record);
    else if (state->visitor->slice)
        hear_call(state, record, aggregator->commands != commands ? (uint32_t)aggregator->commands : 0);
    return true;
}

static void walk_stretch(struct capture_walk *state)
{
    struct replay *replay = &state->replay;
    struct aggregator *aggregator = &replay->aggregator;
    const struct segment *first = &replay->segments->items[replay->first];
    events_listen(aggregator, &state->listener, first->start_ns);
    state->began_with_unknown = first->standing.taken_slots.count;
    state->cpu_ns = first->bookmark.read_bytes ? UNMEASURED : 0;
    state->cpu_at_ns = 0;
    if (state->visitor->counter && first->standing.live_bytes)
        hand_on_allocated(state, replay->stretch.from_ns);

    replay_read_stretch(replay, &(struct record_handler){state, take});
    if (replay->stretch.to_ns == state->run.end_ns && !state->walk->job->own_part)
        take_open_calls(replay->capture, &state->run, aggregator);
    aggregator_settle(aggregator);
    events_end_listening(aggregator, replay->stretch.to_ns);
    list_each(stretches, &state->idle)
        idle_stretches_flush(stretches, state->visitor);
    ordering_flush(&state->walk->ordering, INT64_MAX);
}

/* A thread may have recorded nothing within its innermost scopes. Then their first sign is the call that it is in. */
static void note_last_scopes(struct capture_walk *state)
{
    const struct capture *capture = state->replay.capture;
    list_each(chunk, &capture->records) {
        int64_t since_ns = (int64_t)((uint64_t)chunk->open_call >> OPEN_CALL_BITS);
        if (chunk->scope && capture_chunk_is_current(capture, chunk))
            open_scopes_note(&state->scopes, &state->replay.aggregator, chunk->thread, chunk->scope,
                             since_ns ? since_ns : state->run.end_ns);
    }
}

static void hand_on_open_scopes(struct capture_walk *state)
{
    if (!state->walk->job->own_part && !state->replay.capture->running)
        note_last_scopes(state);
    list_each(thread, &state->scopes.threads)
        for (size_t depth = thread->open.count; depth > 0; depth--) {
            const struct open_scope_sign *sign = &thread->open.items[depth - 1];
            struct timeline_slice slice = {.thread = thread->thread, .end_ns = end_in_job_ns(state), .is_open = true};
            slice.start_ns = clamp64(sign->since_ns + state->shift_ns, 0, slice.end_ns);
            slice.name = events_scope_name(&state->replay.aggregator, sign->scope, &slice.depth);
            if (slice.name)
                state->visitor->slice(state->visitor->context, &slice);
        }
}

/* The history is that of the whole run's profile, which uses its aggregator up. */
static void hand_on_gaps(struct capture_walk *state, struct placed_profile placed)
{
    struct aggregator *whole = &state->run.aggregator;
    whole->profile.capture.timeline_gaps.count = 0;
    note_timeline_gaps(whole, &state->run.segments, state->replay.period, state->run.end_ns);
    struct profile finished = {0};
    if (whole->profile.capture.timeline_gaps.count && state->visitor->summary) {
        aggregator_finish(whole, state->run.end_ns, &finished);
        placed.profile = &finished;
    }
    walk_gaps(state->walk, placed);
    profile_free(&finished);
}

static void walk_run(struct capture_walk *state, struct capture *capture)
{
    const struct profile *shown = state->walk->job->profile;
    struct aggregator *whole = &state->run.aggregator;
    const struct process *process = whole->profile.processes.items;
    state->shift_ns = whole->profile.session.start_time - shown->session.start_time;
    struct period period = {max64(-state->shift_ns, whole->begin_ns),
                            min64(shown->session.elapsed_ns - state->shift_ns, state->run.end_ns)};
    state->replay = (struct replay){capture, whole, &state->run.segments, period};
    state->listener =
        (struct command_listener){hear_command, state, whole, state->shift_ns,
                                  state->visitor->idle && aggregator_keeps_account(whole) ? hear_idle : NULL};
    if (state->visitor->process)
        state->visitor->process(state->visitor->context, process);
    if (period.from_ns > period.to_ns)
        return;

    events_solve_clocks(whole);
    while (replay_next_stretch(&state->replay))
        walk_stretch(state);
    events_announce_never_ended(&state->listener, period.to_ns);
    ordering_flush(&state->walk->ordering, INT64_MAX);
    if (state->replay.stretch.to_ns == state->run.end_ns && state->visitor->slice)
        hand_on_open_scopes(state);
    struct placed_profile placed = {&whole->profile, process->pid, whole->begin_ns + state->shift_ns,
                                    end_in_job_ns(state)};
    walk_blocked_calls(state->walk, placed);
    hand_on_gaps(state, placed);
}

static bool read_own_part(struct capture *capture, const struct session_timeline *part, struct whole_run *run)
{
    run->end_ns = part->end_ns;
    if (!part->whole.profile.processes.count || !aggregator_copy(&run->aggregator, &part->whole) ||
        !fields_copy(&segment_list_layout, &run->segments, &part->segments))
        return capture_out_of_memory(capture);
    capture_check_segments(capture, &run->segments);
    return true;
}

void walk_capture(struct walk *walk, struct capture *capture)
{
    const struct export_job *job = walk->job;
    struct capture_walk state = {walk, walk->visitor};
    if (job->own_part ? read_own_part(capture, job->own_part, &state.run) : whole_run_read(capture, &state.run, true)) {
        const struct process *process = never_null(state.run.aggregator.profile.processes.items);
        int64_t *walked = hash_map_at(&walk->walked, hash_text(0, process->session_id));
        walk->short_of_memory |= !walked;
        if (walked)
            *walked = true;
        walk_run(&state, capture);
    }
    walk->short_of_memory |= state.scopes.short_of_memory;
    ordering_clear(&walk->ordering);
    open_scopes_free(&state.scopes);
    list_free(&state.idle);
    aggregator_free(&state.replay.aggregator);
    whole_run_free(&state.run);
}
