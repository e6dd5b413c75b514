/* Turns an aggregator's working state into a finished profile. */
#include "core/aggregate/aggregator.h"
#include "core/aggregate/events.h"
#include "core/aggregate/idle/host_history.h"
#include "core/aggregate/parts.h"
#include "core/aggregate/state/stats_batch.h"
#include "core/base/real.h"
#include "core/base/text.h"
#include "core/opencl/drivers.h"

/* Moves a finished row to the end of a list of such rows if it is worth keeping, and frees it if not. */
static void move_row(struct aggregator *aggregator, void *list, const struct layout *layout, void *row, bool keep)
{
    void *place = keep ? list_room(list, layout->size) : NULL;
    if (place) {
        memcpy(place, row, layout->size);
        memset(row, 0, layout->size);
        return;
    }
    if (keep)
        aggregator_out_of_memory(aggregator);
    fields_free(layout, row);
}

static int64_t site_id(const struct aggregator *aggregator, int64_t number)
{
    const struct site_state *site = list_at(&aggregator->sites, number - 1);
    return site && site->result.count ? site->result.id : UNMEASURED;
}

static bool times_all_commands(const struct aggregator *aggregator)
{
    const struct options *options = &aggregator->profile.session.options;
    return options->sample_rate >= 1 && options->kernels && options->memory && !aggregator->left_unasked;
}

/* Totals say how long things took, but not when, so nothing that needs the order of events can be known. */
static bool knows_every_instant(const struct aggregator *aggregator)
{
    return !aggregator->profile.losses[LOSS_SUMMARIZED] && !aggregator->spans_gap;
}

static bool times_all_calls(const struct aggregator *aggregator)
{
    const struct options *options = &aggregator->profile.session.options;
    return options->sample_rate >= 1 && options->detailed && knows_every_instant(aggregator);
}

bool aggregator_keeps_account(const struct aggregator *aggregator)
{
    return times_all_commands(aggregator) && times_all_calls(aggregator);
}

static struct edge finish_edge(const struct aggregator *aggregator, const struct gap_side *side)
{
    const struct scope_state *scope = list_at(&aggregator->scopes, side->scope - 1);
    return (struct edge){site_id(aggregator, side->site), text_copy(api_name(side->api)),
                         scope ? text_copy(scope->result.name) : NULL};
}

/* The attributed busy time and the exact one differ by the clock's error, and by commands that ended very late. */
static void balance_account(struct device *device)
{
    int64_t rest_ns = device->elapsed_ns - device->busy_ns, *largest = device->idle_ns;
    for (int cause = 0; cause < IDLE_CAUSES; cause++) {
        if (cause == IDLE_UNATTRIBUTED)
            continue;
        rest_ns -= device->idle_ns[cause];
        if (device->idle_ns[cause] > *largest)
            largest = &device->idle_ns[cause];
    }
    device->idle_ns[IDLE_UNATTRIBUTED] = max64(rest_ns, 0);
    *largest += min64(rest_ns, 0);
    device->kernel_ns = min64(device->kernel_ns, device->busy_ns);
    if (*largest < 0)
        device->idle_ns[0] = UNMEASURED;
}

static void finish_clock(struct clock_info *clock, const struct clock_map *map)
{
    bool mapped = map->bounds.count;
    clock->method = !mapped              ? CLOCK_UNMAPPED
                    : map->is_host_clock ? CLOCK_SHARED
                    : map->timer_probes  ? CLOCK_FROM_TIMER
                                         : CLOCK_FROM_COMMANDS;
    clock->uncertainty_ns = measured_if(mapped, map->uncertainty_ns);
    clock->drift_ppm = mapped ? 0 - map->drift * 1e6 : NAN;
    clock->conflicts = map->conflicts + map->jumps;
}

/* Whether the ends of the device's commands were learned only when the program waited for them. */
static bool learns_ends_at_waits(const struct aggregator *aggregator, const struct device *device)
{
    enum asking asking = driver_asking(device->platform);
    return (asking == ASK_COVERED || asking == ASK_OLD) && !aggregator->reads_version1 &&
           !aggregator->profile.session.options.poll;
}

static void finish_device(struct aggregator *aggregator, struct device_state *state)
{
    struct device *device = &state->result;
    int64_t work = 0, timed = state->shares_times;
    each_operation_state(operation,
                         aggregator) if (operation->result.device == device->id && is_work(operation->result.kind))
    {
        work += operation->result.count - operation->result.failed - operation->result.timed_on_host;
        timed += operation_stats(operation)->time_ns.count;
    }
    bool at_waits = learns_ends_at_waits(aggregator, device);
    each_operation_state(operation, aggregator) if (at_waits && operation->result.device == device->id)
        device->not_waited_for += max64(operation->result.unfinished, 0);
    device->elapsed_ns = aggregator->profile.session.elapsed_ns;
    device->busy_ns = measured_if(times_all_commands(aggregator) && knows_every_instant(aggregator) && (timed || !work),
                                  interval_set_total(&state->busy));
    device->peak_memory_bytes = measured_if(aggregator->profile.session.options.memory && !aggregator->shared_memory,
                                            device->peak_memory_bytes);
    finish_clock(&device->clock, &state->clock);

    if (device->busy_ns != UNMEASURED)
        device->kernel_ns += max64(min64(state->late_kernel_ns, device->busy_ns - state->attributed_busy_ns), 0);
    if (device->busy_ns != UNMEASURED && times_all_calls(aggregator))
        balance_account(device);
    else
        device->idle_ns[0] = UNMEASURED;
    bool accounted = device->idle_ns[0] != UNMEASURED;
    for (int cause = 0; !accounted && cause < IDLE_CAUSES; cause++)
        device->idle_ns[cause] = UNMEASURED;
    device->kernel_ns = measured_if(accounted, device->kernel_ns);
    bool knows_overlap = accounted && aggregator->knows_overlap;
    device->hidden_transfer_ns = measured_if(knows_overlap, min64(state->overlap.hidden_ns, device->kernel_ns));
    int64_t exposed_ns = state->overlap.transfers_until_ns ? device->busy_ns - device->kernel_ns : 0;
    device->transfer_ns = measured_if(knows_overlap, exposed_ns + device->hidden_transfer_ns);
    device->host_code_ns = measured_if(knows_overlap, state->replay.host_code_ns);
    device->round_trips = measured_if(accounted, device->round_trips);
    list_each(gap, &state->gaps) {
        struct gap *row = accounted && gap->count ? list_append(&device->gaps) : NULL;
        if (row)
            *row = (struct gap){finish_edge(aggregator, &gap->after), finish_edge(aggregator, &gap->before), gap->cause,
                                gap->count, gap->idle_ns};
    }
}

static struct mean_and_peak finish_mean(struct weighted_sum of)
{
    return (struct mean_and_peak){of.weight > 0 ? of.sum / of.weight : NAN, of.weight > 0 ? of.peak : NAN, of.weight};
}

/* A kernel's trend is that of its costliest work size, unless another that matters has changed. */
static void finish_kernel(struct aggregator *aggregator, struct operation_state *state)
{
    struct operation *kernel = &state->result;
    struct operation_stats *stats = operation_stats(state);
    int64_t best = -1;
    kernel->trend = (struct trend){TREND_UNKNOWN, 0, NAN};
    kernel->estimated_time_ns = UNMEASURED;
    kernel->metadata.simd_width = measured_if(kernel->metadata.simd_width > 0, kernel->metadata.simd_width);
    if (!stats_batch_fill_lone_shape(state))
        aggregator_out_of_memory(aggregator);
    list_each(size, &state->shapes) {
        struct shape *shape = &size->result;
        shape->trend = watch_finish(&size->watch, &stats->anomalies, &shape->estimated_time_ns);
        shape->history = watch_history(&size->watch, aggregator->begin_ns);
        if (shape->pooled)
            shape->estimated_time_ns = stats_percentile(&shape->time_ns, 50);
        if (shape->estimated_time_ns != UNMEASURED &&
            (kernel->estimated_time_ns == UNMEASURED || size - state->shapes.items == state->last_shape))
            kernel->estimated_time_ns = shape->estimated_time_ns;
        bool matters = shape->trend.direction > TREND_STABLE && shape->time_ns.total >= stats->time_ns.total / 4;
        int64_t weight = shape->time_ns.total + (matters ? stats->time_ns.total : 0);
        if (shape->trend.direction != TREND_UNKNOWN && weight > best) {
            best = weight;
            kernel->trend = shape->trend;
        }
        move_row(aggregator, &kernel->shapes, &shape_layout, shape, true);
    }
    kernel->anomalies = stats->anomalies;
    stats->anomalies = (struct anomalies){0};
    list_each(anomaly, &kernel->anomalies.worst)
        anomaly->time_ns -= aggregator->begin_ns;
    kernel->memory_required_bytes = measured_if(state->memory_bytes.weight > 0, kernel->memory_required_bytes);
    kernel->work_items_per_second = finish_mean(state->work_items_per_second);
    kernel->memory_bytes = finish_mean(state->memory_bytes);
}

static void finish_transfer(struct aggregator *aggregator, struct operation_state *state)
{
    struct operation *transfer = &state->result;
    const struct device_state *device = list_at(&aggregator->devices, transfer->device);
    const int64_t *hidden_ns =
        device ? list_at(&device->overlap.hidden_by_row_ns, state - aggregator->operations[KIND_TRANSFER].items) : NULL;
    bool follows_all = aggregator->knows_overlap && knows_every_instant(aggregator);
    /* An upload at creation is no command, so its exposed time is that for which the device idled in the call. */
    bool is_creation = api_role(state->api) == ROLE_CREATES;
    if (!is_creation)
        transfer->exposed_ns = max64(transfer->time_ns.total - (hidden_ns ? *hidden_ns : 0), 0);
    transfer->exposed_ns =
        measured_if(follows_all && device && transfer->time_ns.count &&
                        (is_creation ? device->result.transfer_ns : device->result.busy_ns) != UNMEASURED,
                    transfer->exposed_ns);
    transfer->repeated_bytes = measured_if(follows_all, transfer->repeated_bytes);
    transfer->returned_bytes = measured_if(follows_all, transfer->returned_bytes);
}

static void finish_operation(struct aggregator *aggregator, struct operation_state *state, int list)
{
    struct operation *operation = &state->result;
    struct operation_stats *stats = operation_stats(state);
    if (list == KIND_KERNEL)
        finish_kernel(aggregator, state);
    operation->time_ns = stats->time_ns;
    operation->wait_ns = stats->wait_ns;
    stats->time_ns = stats->wait_ns = (struct stats){0};
    if (list == KIND_TRANSFER)
        finish_transfer(aggregator, state);
    int64_t origin = aggregator->profile.session.start_time - aggregator->begin_ns;
    /* A command that is only in totals, and was enqueued before the session began, counts from its end. */
    operation->count -= min64(operation->unfinished, 0);
    operation->unfinished = max64(operation->unfinished, 0);
    bool timed = operation->time_ns.count && !operation->time_ns.summarized,
         accounted = timed && times_all_commands(aggregator) && times_all_calls(aggregator);
    operation->first_time = measured_if(timed, origin + state->first_start_ns);
    operation->last_time = measured_if(timed, origin + state->last_end_ns);
    operation->overhead_ns = measured_if(accounted, operation->overhead_ns);
    operation->compile_ns = measured_if(accounted, operation->compile_ns);
    operation->small_cost_ns = measured_if(accounted, operation->small_cost_ns);
    operation->site = site_id(aggregator, state->site);
    move_row(aggregator, profile_operations(&aggregator->profile, list), &kernel_layout, operation,
             operation->count || operation->replayed);
}

/* Children have higher numbers than their parents, so going backwards each is whole before it moves into its parent. */
static void finish_scopes(struct aggregator *aggregator)
{
    struct profile *profile = &aggregator->profile;
    const struct options *options = &profile->session.options;
    for (size_t i = aggregator->scopes.count; i-- > 0;) {
        struct scope_state *state = &aggregator->scopes.items[i];
        struct scope_state *above =
            state->parent <= (int64_t)i ? list_at(&aggregator->scopes, state->parent - 1) : NULL;
        struct scope *scope = &state->result, *parent = above ? &above->result : NULL;
        scope->device_ns += state->device_ns;
        scope->launches += state->launches;
        scope->transferred_bytes += state->transferred_bytes;
        scope->allocated_bytes += state->allocated_bytes;
        if (parent) {
            parent->device_ns += scope->device_ns;
            parent->launches += scope->launches;
            parent->transferred_bytes += scope->transferred_bytes;
            parent->allocated_bytes += scope->allocated_bytes;
        }
        bool used = scope->count || scope->children.count || scope->launches || scope->transferred_bytes ||
                    scope->allocated_bytes;
        scope->self_ns = measured_if(scope->time_ns.count, scope->self_ns);
        scope->device_ns =
            measured_if(times_all_commands(aggregator) && (scope->device_ns || !scope->launches), scope->device_ns);
        scope->launches = measured_if(options->kernels, scope->launches);
        scope->transferred_bytes = measured_if(options->memory, scope->transferred_bytes);
        scope->allocated_bytes = measured_if(options->memory, scope->allocated_bytes);
        scope_list *roots = state->parent == TIMER_PARENT ? &profile->timers : &profile->scopes;
        move_row(aggregator, parent ? &parent->children : roots, &scope_layout, scope, scope->name && used);
    }
}

/* NULL if the device did not idle between the two. */
static const char *largest_idle_cause(const struct device_reading *now, const struct device_reading *before)
{
    const char *largest = NULL;
    for (int64_t cause = 0, most_ns = 0; cause < IDLE_CAUSES; cause++) {
        int64_t idle_ns = now->idle_ns[cause] - (before ? before->idle_ns[cause] : 0);
        largest = idle_ns > most_ns ? idle_cause_names[cause] : largest;
        most_ns = max64(most_ns, idle_ns);
    }
    return largest;
}

static struct device_snapshot finish_reading(const struct aggregator *aggregator, const struct device_reading *now,
                                             const struct device_reading *before, int64_t interval_ns)
{
    struct device_snapshot row = now->result;
    const struct device_state *device = list_at(&aggregator->devices, row.device);
    int64_t doubt_ns = now->unattributed_ns - (before ? before->unattributed_ns : 0);
    bool known = device && device->result.busy_ns != UNMEASURED && doubt_ns <= interval_ns / 100;
    row.utilization =
        known ? ratio(clamp64(now->busy_ns - (before ? before->busy_ns : 0), 0, interval_ns), interval_ns) : NAN;
    if (known && device->result.idle_ns[0] != UNMEASURED)
        row.idle_cause = text_copy(largest_idle_cause(now, before));
    row.allocated_bytes = measured_if(device && device->result.peak_memory_bytes != UNMEASURED, row.allocated_bytes);
    return row;
}

static void finish_snapshots(struct aggregator *aggregator)
{
    struct snapshot_state before = {
        .time_ns = aggregator->begin_ns, .cpu_ns = aggregator->begin_cpu_ns, .launches_plus_one = 1};
    list_each(state, &aggregator->snapshots) {
        struct snapshot *snapshot = &state->result;
        int64_t interval_ns = state->time_ns - before.time_ns;
        snapshot->time_ns = state->time_ns - aggregator->begin_ns;
        snapshot->cpu_percent =
            before.cpu_ns == UNMEASURED ? NAN : 100 * ratio(state->cpu_ns - before.cpu_ns, interval_ns);
        snapshot->allocated_bytes = measured_if(aggregator->profile.session.options.memory, snapshot->allocated_bytes);
        snapshot->launches = measured_if(aggregator->profile.session.options.kernels && !aggregator->spans_gap &&
                                             state->launches_plus_one && before.launches_plus_one,
                                         max64(state->launches_plus_one - before.launches_plus_one, 0));
        list_each(reading, &state->devices) {
            struct device_snapshot *row = list_push(&snapshot->devices);
            if (row)
                *row =
                    finish_reading(aggregator, reading, list_at(&before.devices, reading->result.device), interval_ns);
        }
        move_row(aggregator, &aggregator->profile.system_snapshots, &snapshot_layout, snapshot, true);
        before = *state;
    }
}

static void finish_queue(struct aggregator *aggregator, struct queue_totals queue, int64_t id)
{
    const struct device_state *device = list_at(&aggregator->devices, queue.device);
    if (!queue.commands || !device || !aggregator->knows_overlap)
        return;
    queue.id = id;
    queue.commands = measured_if(knows_every_instant(aggregator), queue.commands);
    queue.busy_ns = measured_if(device->result.busy_ns != UNMEASURED, min64(queue.busy_ns, device->result.busy_ns));
    if (!list_add(&aggregator->profile.queues, queue))
        aggregator_out_of_memory(aggregator);
}

static void finish_queues(struct aggregator *aggregator)
{
    list_each(queue, &aggregator->queues)
        finish_queue(aggregator, queue->result, queue - aggregator->queues.items + 1);
    list_each(device, &aggregator->devices)
        finish_queue(aggregator, device->other_queues.result, UNMEASURED);
}

/* A CPU device loses a core to each call that is made while it works, and gets that back when the call is gone. */
static int64_t device_saving_ns(const struct device_state *state, enum flaw flaw)
{
    const struct device *device = &state->result;
    int64_t saving_ns = state->replay.host.lead_ns[flaw];
    if (device->accelerator_type != ACCELERATOR_CPU || device->compute_units <= 0)
        return saving_ns;
    return saving_ns + state->replay.calls_beside_kernels_ns[flaw] / device->compute_units;
}

/* Each device has its own replay. The busiest gives the saving, and any other gains no more than its own and its idle
 * time. */
static int64_t find_saving_ns(const struct aggregator *aggregator, enum flaw flaw)
{
    const struct device_state *busiest = NULL;
    int64_t most_ns = aggregator->profile.session.elapsed_ns;
    list_each(device, &aggregator->devices) {
        const struct device *result = &device->result;
        /* A command that was not seen to end may have hidden anything since. */
        if (result->transfer_ns == UNMEASURED || device->trusted_ns - aggregator->begin_ns < result->elapsed_ns / 2)
            return UNMEASURED;
        if (!busiest || result->busy_ns > busiest->result.busy_ns)
            busiest = device;
        if (result->busy_ns)
            most_ns = min64(most_ns, device_saving_ns(device, flaw) + result->elapsed_ns - result->busy_ns -
                                         result->idle_ns[IDLE_STARTUP]);
    }
    if (flaw == FLAW_REPEATED_TRANSFERS || flaw == FLAW_SERIAL_TRANSFERS)
        most_ns = min64(most_ns, host_threads_most_gain_ns(&aggregator->threads));
    int64_t saving_ns = busiest ? max64(min64(device_saving_ns(busiest, flaw), most_ns), 0) : 0;
    /* Among many variants, one would still have to be built. */
    bool has_variants = flaw == FLAW_COMPILING && saving_ns > 2 * aggregator->first_build_ns;
    return has_variants ? saving_ns - aggregator->first_build_ns : saving_ns;
}

static void finish_host(struct aggregator *aggregator, int64_t end_ns)
{
    struct profile *profile = &aggregator->profile;
    profile->host.paused_ns += aggregator->calls.paused ? max64(end_ns - aggregator->paused_since_ns, 0) : 0;
    struct host_time *host = &profile->host;
    int64_t in_calls_ns = interval_set_total(&aggregator->calls.in_calls);
    int64_t own_ns = interval_set_total(&aggregator->calls.in_own_work);
    bool known = times_all_calls(aggregator) && in_calls_ns != UNMEASURED && own_ns != UNMEASURED;
    host->clprof_ns = measured_if(known && !aggregator->reads_version1, own_ns);
    host->inside_opencl_ns = known ? max64(in_calls_ns - own_ns, 0) : UNMEASURED;
    host->outside_opencl_ns =
        known ? max64(profile->session.elapsed_ns - in_calls_ns - host->paused_ns, 0) : UNMEASURED;
    list_each(process, &profile->processes) {
        process->start_time = profile->session.start_time;
        process->clock_origin_ns += aggregator->begin_ns;
        process->elapsed_ns = profile->session.elapsed_ns;
        process->inside_opencl_ns = profile->host.inside_opencl_ns;
        process->waiting_ns = measured_if(times_all_calls(aggregator), aggregator->calls.waiting_ns);
        process->launches = measured_if(profile->session.options.kernels, aggregator->launches);
        for (enum flaw flaw = 0; flaw < FLAWS; flaw++)
            process->saving_ns[flaw] = find_saving_ns(aggregator, flaw);
        list_each(device, &aggregator->devices)
            process->busy_ns = measured_if(process->busy_ns != UNMEASURED && device->result.busy_ns != UNMEASURED,
                                           process->busy_ns + device->result.busy_ns);
    }
    profile->threads = aggregator->knows_overlap && times_all_commands(aggregator) && knows_every_instant(aggregator)
                           ? aggregator->threads.result
                           : (struct thread_relation){UNMEASURED, THREADS_UNKNOWN, UNMEASURED, UNMEASURED, UNMEASURED};
    profile->memory.growth_site = site_id(aggregator, aggregator->growth_site);
    profile->builds.site = site_id(aggregator, aggregator->build_site);
    profile->builds.repeat_site = site_id(aggregator, aggregator->repeat_site);
    for (size_t i = 0; !profile->session.options.memory && i < sizeof profile->memory / sizeof(int64_t); i++)
        ((int64_t *)&profile->memory)[i] = UNMEASURED;
    for (size_t i = 0; !profile->session.options.detailed && i < sizeof profile->builds / sizeof(int64_t); i++)
        ((int64_t *)&profile->builds)[i] = UNMEASURED;
}

static void finish_samples(struct aggregator *aggregator)
{
    const struct process *process = list_at(&aggregator->profile.processes, 0);
    struct samples_ending ending = {process ? process->pid : 0, aggregator->begin_ns,
                                    times_all_commands(aggregator) && times_all_calls(aggregator)};
    if (!samples_finish(&aggregator->samples, ending, &aggregator->profile.stacks))
        aggregator_out_of_memory(aggregator);
}

/* The other rows refer to these by their place, so they move last. */
static void move_named_rows(struct aggregator *aggregator)
{
    struct profile *profile = &aggregator->profile;
    list_each(state, &aggregator->sites) {
        struct site *site = &state->result;
        site->call = site->count ? text_copy(api_name(state->api)) : NULL;
        site->device_ns = measured_if(times_all_commands(aggregator), site->device_ns);
        move_row(aggregator, &profile->sites, &site_layout, site, (site->count || state->is_cited) && site->location);
    }
    list_each(row, &aggregator->api)
        move_row(aggregator, &profile->api, &api_layout, row, row->count && row->name);
    list_each(device, &aggregator->devices)
        move_row(aggregator, &profile->devices, &device_layout, &device->result, device->result.name);
}

void aggregator_finish(struct aggregator *aggregator, int64_t end_ns, struct profile *profile)
{
    end_ns = max64(end_ns, aggregator->now_ns);
    struct session_info *session = &aggregator->profile.session;
    session->start_time += aggregator->begin_ns;
    session->elapsed_ns = end_ns - aggregator->begin_ns;
    session->end_time = UNMEASURED;
    aggregator->profile.capture.timeline_end_ns = aggregator->profile.capture.run_start_time = UNMEASURED;

    aggregator_settle(aggregator);
    host_history_finish(aggregator, end_ns);
    events_finish(aggregator);
    list_each(device, &aggregator->devices)
        finish_device(aggregator, device);
    for (int list = 0; list < OPERATION_LISTS; list++)
        list_each(operation, &aggregator->operations[list])
            finish_operation(aggregator, operation, list);
    finish_queues(aggregator);
    finish_snapshots(aggregator);
    finish_scopes(aggregator);
    finish_host(aggregator, end_ns);
    finish_samples(aggregator);
    move_named_rows(aggregator);
    health_finish(&aggregator->health, aggregator->commands, &aggregator->profile);

    *profile = aggregator->profile;
    aggregator->profile = (struct profile){0};
    profile_derive(profile);
}
