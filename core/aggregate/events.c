#include "core/aggregate/events.h"

#include "core/aggregate/idle/host_history.h"
#include "core/aggregate/parts.h"
#include "core/base/order.h"

enum { EVENTS_BEFORE_RESERVING = 128, EVENTS_RESERVED = 16384 };

static int64_t shifted(int64_t time_ns, int64_t shift_ns)
{
    return time_ns == UNMEASURED ? UNMEASURED : time_ns + shift_ns;
}

static bool disagrees_with_host(const struct clock_map *clock)
{
    return clock->conflicts || clock->jumps;
}

/* Mapping keeps a command within what the host saw of it. Where the clocks disagree, the duration comes first. */
static void keep_duration(const struct clock_map *clock, const struct command *command, int64_t host_times[TIME_COUNT])
{
    int64_t duration_ns = command->times[END] - command->times[START];
    if (disagrees_with_host(clock) ||
        llabs(host_times[END] - host_times[START] - duration_ns) > CLOCK_SLACK(duration_ns) + MAPPING_JITTER_NS)
        host_times[END] = host_times[START] + duration_ns;
}

/* The event borrows its name. It has the device's times only if `device`, whose clock must be solved, is given. */
static void describe(struct aggregator *aggregator, struct device_state *device, const struct command *command,
                     int64_t shift_ns, struct event *event)
{
    const struct process *process = list_at(&aggregator->profile.processes, 0);
    bool own = command->kind == KIND_USER;
    event->kind = clamp64(command->kind, 0, KIND_USER);
    event->status = clamp64(command->outcome, 0, OUTCOME_UNSAMPLED);
    event->error = measured_if(command->error, command->error);
    event->pid = process ? process->pid : UNMEASURED;
    event->process_start_time = 0;
    event->device = measured_if(!own, command->device);
    event->queue = measured_if(!own, command->queue);
    event->thread = command->thread;
    event->call_ns = shifted(command->host_view.call_ns, shift_ns);
    event->return_ns = measured_if(event->call_ns != UNMEASURED, shifted(command->host_view.return_ns, shift_ns));
    event->bytes = measured_if(command->kind == KIND_TRANSFER, command->bytes);
    event->global = event->local = (struct sizes){0};
    for (int i = QUEUED; i < TIME_COUNT; i++)
        event->times[i] = UNMEASURED;
    if (own) {
        const struct scope_state *timer = list_at(&aggregator->scopes, command->row);
        event->name = timer ? timer->result.name : NULL;
        event->times[START] = event->call_ns;
        event->times[END] = event->return_ns;
        return;
    }
    const struct operation_state *operation = operation_of(aggregator, command);
    const struct shape_state *shape = operation ? list_at(&operation->shapes, command->shape) : NULL;
    event->name = operation ? operation->result.name : NULL;
    if (shape) {
        event->global = shape->result.global;
        event->local = shape->result.local;
    }
    if (device && command->outcome == OUTCOME_SUCCEEDED) {
        clock_map_apply(&device->clock, &device->line, &command->host_view, command->times, event->times);
        keep_duration(&device->clock, command, event->times);
        for (int i = QUEUED; i < TIME_COUNT; i++)
            event->times[i] = shifted(event->times[i], shift_ns);
    }
}

void events_solve_clocks(struct aggregator *whole)
{
    list_each(device, &whole->devices)
        clock_map_solve(&device->clock, whole->profile.processes.items[0].clock_origin_ns);
}

void events_listen(struct aggregator *aggregator, const struct command_listener *listener, int64_t start_ns)
{
    aggregator->listener = listener;
    /* Calls are counted only for the sake of idle time. This way the service thread need not ask about a listener. */
    aggregator->profile.session.options.detailed &= listener->hear_idle != NULL;
    aggregator->calls.begin_ns = start_ns;
    list_each(device, &aggregator->devices) {
        const struct device_state *solved = list_at(&listener->whole->devices, device - aggregator->devices.items);
        device->clock.conflicts = solved ? solved->clock.conflicts : 0;
        device->attributed_until_ns = start_ns;
        device->started = device->launched = false;
    }
}

int64_t events_site_id(const struct aggregator *aggregator, int64_t number)
{
    const struct site_state *site = list_at(&aggregator->sites, number - 1);
    return site ? site->result.id : UNMEASURED;
}

struct counted_as events_counted_as(const struct operation *operation, const int64_t times[TIME_COUNT], bool is_timed)
{
    return (struct counted_as){operation ? operation->metadata.source_hash : NULL,
                               operation ? operation->metadata.build_options : NULL,
                               measured_if(is_timed, times[END] - times[START]),
                               measured_if(is_timed && times[QUEUED] != UNMEASURED, times[START] - times[QUEUED])};
}

static void announce(const struct command_listener *listener, struct aggregator *aggregator,
                     const struct command *command, bool is_open)
{
    const struct operation_state *operation = command->kind == KIND_USER ? NULL : operation_of(aggregator, command);
    const struct device_state *device = operation ? list_at(&aggregator->devices, command->device) : NULL;
    struct device_state *solved = list_at(&listener->whole->devices, command->device);
    struct heard_command heard;
    describe(aggregator, solved && solved->clock.bounds.count ? solved : NULL, command, listener->shift_ns,
             &heard.event);
    /* The first of a device's commands passes for timed until the second shows the same times. */
    if (operation && heard.event.status == OUTCOME_SUCCEEDED && heard.event.times[START] == UNMEASURED)
        heard.event.status = OUTCOME_UNTIMED;
    heard.is_roughly_placed =
        operation && solved && disagrees_with_host(&solved->clock) && !(command->flags & COMMAND_OUT_OF_ORDER);
    heard.counted_as = events_counted_as(operation ? &operation->result : NULL, command->times,
                                         operation && command->outcome == OUTCOME_SUCCEEDED);
    heard.label = operation ? display_name(&operation->result) : heard.event.name;
    heard.device = device ? device->result.name : NULL;
    heard.return_ns = command->host_view.return_ns + listener->shift_ns;
    heard.is_open = is_open;
    heard.number = command->number;
    heard.site = events_site_id(aggregator, command->site);
    const struct scope_state *scope = list_at(&aggregator->scopes, command->scope - 1);
    heard.scope = scope ? scope->result.name : NULL;
    listener->hear(listener->context, &heard);
}

void events_announce(struct aggregator *aggregator, const struct command *command)
{
    announce(aggregator->listener, aggregator, command, false);
}

void events_end_listening(struct aggregator *aggregator, int64_t end_ns)
{
    const struct command_listener *listener = aggregator->listener;
    if (listener->hear_idle)
        host_history_finish(aggregator, end_ns);
    /* The others ended in a part of the run that is not kept. */
    list_each(command, &aggregator->slots) {
        struct command *last = list_at(&listener->whole->slots, command - aggregator->slots.items);
        if (command->flight == IN_FLIGHT && last && last->flight == IN_FLIGHT &&
            last->host_view.return_ns == command->host_view.return_ns) {
            command->flight = last->flight = IGNORED;
            announce(listener, aggregator, command, true);
        }
    }
}

void events_announce_never_ended(const struct command_listener *listener, int64_t end_ns)
{
    list_each(command, &listener->whole->slots)
        if (command->flight == IN_FLIGHT && command->host_view.return_ns <= end_ns)
            announce(listener, listener->whole, command, true);
}

int64_t events_oldest_in_flight_ns(const struct aggregator *aggregator, int64_t latest_ns, size_t *slots)
{
    *slots = aggregator->slots.count;
    list_each(command, &aggregator->slots)
        if (command->flight == IN_FLIGHT)
            latest_ns = min64(latest_ns, command->host_view.call_ns);
    return latest_ns;
}

int64_t events_scope_parent(const struct aggregator *aggregator, int64_t number)
{
    const struct scope_state *scope = list_at(&aggregator->scopes, number - 1);
    return scope ? max64(scope->parent, 0) : 0;
}

const char *events_scope_name(const struct aggregator *aggregator, int64_t number, int *depth)
{
    const struct scope_state *scope = list_at(&aggregator->scopes, number - 1), *above = scope;
    for (*depth = 0; above && *depth <= MAX_SCOPE_DEPTH; ++*depth)
        above = list_at(&aggregator->scopes, above->parent - 1);
    return scope && scope->parent != TIMER_PARENT ? scope->result.name : NULL;
}

struct command *events_add(struct aggregator *aggregator)
{
    /* Growing step by step would copy the list many times. Room that stays unused costs nothing. */
    int64_t most = min64(aggregator->profile.session.options.max_events, EVENTS_RESERVED);
    if (aggregator->events.count == EVENTS_BEFORE_RESERVING)
        list_reserve(&aggregator->events, (size_t)most);
    union listed_command *listed = list_push(&aggregator->events);
    return listed ? &listed->command : NULL;
}

static void make_event(struct aggregator *aggregator, struct command command, struct event *event)
{
    describe(aggregator, list_at(&aggregator->devices, command.device), &command, -aggregator->begin_ns, event);
    event->name = event->name ? strdup(event->name) : NULL;
}

static void finish_listed(struct aggregator *aggregator)
{
    /* Records come in order of return, which differs when calls overlap. Unsampled calls have no start. */
    struct profile *profile = &aggregator->profile;
    size_t key_offset = profile->session.options.sample_rate >= 1 ? offsetof(struct command, host_view.call_ns)
                                                                  : offsetof(struct command, host_view.return_ns);
    __typeof__(aggregator->events) *listed = &aggregator->events;
    if (!sort_by(listed->items, listed->count, sizeof *listed->items, key_offset))
        aggregator_out_of_memory(aggregator);
    list_each(item, listed)
        make_event(aggregator, item->command, &item->event);
    profile->events = (event_list){(struct event *)listed->items, listed->count, listed->capacity};
    profile->events_omitted = aggregator->commands - (int64_t)listed->count;
    *listed = (__typeof__(*listed)){0};
}

static void finish_in_flight(struct aggregator *aggregator)
{
    command_list *slots = &aggregator->slots;
    size_t flying = 0;
    list_each(command, slots)
        if (command->flight == IN_FLIGHT)
            slots->items[flying++] = *command;
    slots->count = flying;
    bool whole = sort_by(slots->items, flying, sizeof *slots->items, offsetof(struct command, host_view.call_ns));
    for (size_t i = 0; whole && i < flying && i < MAX_IN_FLIGHT; i++) {
        struct event *event = list_push(&aggregator->profile.in_flight);
        if ((whole = event))
            make_event(aggregator, slots->items[i], event);
    }
    if (!whole)
        aggregator_out_of_memory(aggregator);
}

void events_finish(struct aggregator *aggregator)
{
    finish_listed(aggregator);
    finish_in_flight(aggregator);
}
