#include "core/aggregate/idle_attribution.h"

#include "core/aggregate/parts.h"
#include "core/aggregate/state/stats_batch.h"
#include "core/base/order.h"
#include "core/base/real.h"

enum { MAX_HELD_COMMANDS = 8192, MAX_GAPS = 256, SPANS_SEARCHED = 64 };

#define SHORTEST_NAMED_GAP_NS (5 * MICROSECOND)
#define LONGEST_ROUND_TRIP_NS (5 * MILLISECOND) /* a wait that goes on past this is for something else */
#define LONGEST_LATENCY_NS (100 * MICROSECOND)
#define SHORTEST_COMPILE_NS MILLISECOND
#define LONGEST_SHARING_NS (3 * MICROSECOND) /* for which threads that are awake hand a launch to one another */

struct pass {
    struct aggregator *aggregator;
    struct device_state *device;
    int64_t trusted_ns;  /* after this, a command that has not ended yet may have been running */
    int64_t snapshot_ns; /* the next snapshot is no earlier */
    size_t next_span;    /* the first that ends after the attributed time */
    /* That span, once the pass is within it, and the share of it that lies between calls. */
    const struct call_span *within;
    double between_share;
    size_t next_own;    /* no earlier span of clprof's own work ends after the attributed time */
    int64_t own_ns;     /* that span starts no earlier */
    int64_t compile_ns; /* for which the latest command was held up */
};

/* Until it has launched a kernel, what a device waits for may prove to be start-up: see end_startup(). */
static void tell_listener(const struct pass *pass, int64_t to_ns, const int64_t *total_ns)
{
    const struct command_listener *listener = pass->aggregator->listener;
    const struct device_state *device = pass->device;
    int64_t number = device - pass->aggregator->devices.items;
    const struct device_state *whole = list_at(&listener->whole->devices, number);
    if (total_ns == &device->attributed_busy_ns || !listener->hear_idle || !whole || !whole->timed)
        return;
    enum idle_cause cause = (enum idle_cause)(total_ns - device->result.idle_ns);
    bool is_early = !device->launched && (!device->started || listener->whole->launches);
    listener->hear_idle(
        listener->context,
        &(struct heard_idle){number, device->result.name, device->attributed_until_ns, to_ns, cause, !device->started,
                             is_early && (cause == IDLE_HOST_CODE || cause == IDLE_MAPPED || cause == IDLE_API)});
}

/* Stops at each snapshot on the way to `to_ns`, and notes in it the device's totals so far. */
static void stop_at_snapshots(struct pass *pass, int64_t to_ns, int64_t *total_ns)
{
    struct device_state *device = pass->device;
    struct snapshot_state *snapshot;
    /* With `snapshot_ns` left at 0 every step comes here, which costs those who do not listen nothing. */
    if (pass->aggregator->listener) {
        tell_listener(pass, to_ns, total_ns);
        return;
    }
    while ((snapshot = list_at(&pass->aggregator->snapshots, device->next_snapshot)) && snapshot->time_ns <= to_ns) {
        int64_t part_ns = max64(snapshot->time_ns - device->attributed_until_ns, 0);
        *total_ns += part_ns;
        device->attributed_until_ns += part_ns;
        struct device_reading *reading = list_at(&snapshot->devices, device - pass->aggregator->devices.items);
        if (reading) {
            reading->busy_ns = device->attributed_busy_ns;
            reading->unattributed_ns = device->result.idle_ns[IDLE_UNATTRIBUTED];
            memcpy(reading->idle_ns, device->result.idle_ns, sizeof reading->idle_ns);
        }
        device->next_snapshot++;
    }
    pass->snapshot_ns = snapshot ? snapshot->time_ns : INT64_MAX;
}

/* Adds the time up to `to_ns` that is not yet attributed to one of the device's totals. Returns how much that was. */
ALWAYS_INLINE int64_t advance(struct pass *pass, int64_t to_ns, int64_t *total_ns)
{
    if (to_ns <= pass->device->attributed_until_ns)
        return 0;
    int64_t amount_ns = to_ns - pass->device->attributed_until_ns;
    if (unlikely(to_ns >= pass->snapshot_ns))
        stop_at_snapshots(pass, to_ns, total_ns);
    *total_ns += to_ns - pass->device->attributed_until_ns;
    pass->device->attributed_until_ns = to_ns;
    return amount_ns;
}

static __attribute__((noinline)) int64_t idle_around_own_work(struct pass *pass, int64_t to_ns, int64_t cause)
{
    int64_t *idle_ns = pass->device->result.idle_ns, amount_ns = 0;
    const struct own_span *own;
    while ((own = list_at(&pass->aggregator->calls.own, pass->next_own)) && own->start_ns < to_ns) {
        /* In unattributed time the device may well have been busy. */
        if (cause != IDLE_UNATTRIBUTED) {
            amount_ns += advance(pass, own->start_ns, &idle_ns[cause]);
            advance(pass, min64(own->end_ns, to_ns), &idle_ns[IDLE_CLPROF]);
        }
        if (own->end_ns > to_ns)
            break;
        pass->next_own++;
    }
    pass->own_ns = own ? own->start_ns : INT64_MAX;
    return amount_ns + advance(pass, to_ns, &idle_ns[cause]);
}

/* Returns how much went to `cause`, which leaves out clprof's own work. */
ALWAYS_INLINE int64_t idle_until(struct pass *pass, int64_t to_ns, int64_t cause)
{
    if (to_ns <= pass->device->attributed_until_ns)
        return 0;
    if (unlikely(to_ns > pass->own_ns))
        return idle_around_own_work(pass, to_ns, cause);
    return advance(pass, to_ns, &pass->device->result.idle_ns[cause]);
}

static struct judge as_judge(struct device_state *device)
{
    return (struct judge){&device->waits, device->attributed_until_ns, device->attributed_busy_ns};
}

/* The device waits for the host from the attributed time up to `to_ns`. `cause` is that of the host's own code. */
ALWAYS_INLINE void note_wait(struct pass *pass, int64_t to_ns, int64_t cause)
{
    struct samples *samples = &pass->aggregator->samples;
    if (unlikely(samples->is_on) && to_ns > pass->device->attributed_until_ns && cause != IDLE_PAUSED &&
        !samples_add_wait(samples, as_judge(pass->device), to_ns, cause == IDLE_MAPPED))
        aggregator_out_of_memory(pass->aggregator);
}

static struct gap_side side_of(struct call_place place)
{
    return (struct gap_side){place.api_plus_one - 1, place.site, place.scope};
}

/* Counts host code before the span `later` by the calls on either side. In a full table the smallest gap makes way. */
static void count_gap(const struct pass *pass, const struct call_span *later, int64_t idle_ns)
{
    struct device_state *device = pass->device;
    const struct call_span *next = later, *last = list_last(&pass->aggregator->calls.spans);
    while (!next->first.api_plus_one && next < last && next - later < SPANS_SEARCHED)
        next++;
    struct gap_state gap = {side_of(later[-1].latest), side_of(next->first),
                            later->cause_before == IDLE_MAPPED ? IDLE_MAPPED : IDLE_HOST_CODE, 1, idle_ns};
    struct gap_state *row = device->gaps.items;
    list_each(other, &device->gaps) {
        if (!memcmp(other, &gap, offsetof(struct gap_state, count))) {
            other->count++;
            other->idle_ns += idle_ns;
            return;
        }
        if (other->idle_ns < row->idle_ns)
            row = other;
    }
    if (device->gaps.count < MAX_GAPS)
        row = list_append(&device->gaps);
    if (row && row->idle_ns < idle_ns)
        *row = gap;
}

/* What the host did while the device waited for it. */
struct host_activity {
    int64_t in_calls_ns; /* but for builds */
    bool waited;
};

ALWAYS_INLINE void idle_within_span(struct pass *pass, int64_t to_ns, struct host_activity *host)
{
    const struct call_span *span = pass->within;
    int64_t from_ns = pass->device->attributed_until_ns;
    note_wait(pass, to_ns, span->cause_before);
    idle_until(pass, from_ns + (int64_t)((double)(to_ns - from_ns) * pass->between_share + 0.5), span->cause_before);
    if (unlikely(span->cause == IDLE_ROUND_TRIP)) {
        idle_until(pass, to_ns - LONGEST_ROUND_TRIP_NS, IDLE_DEPENDENCIES);
        host->waited = true;
    }
    int64_t in_calls_ns = idle_until(pass, to_ns, span->cause);
    host->in_calls_ns += span->cause == IDLE_BUILDING ? 0 : in_calls_ns;
    struct operation_state *upload =
        unlikely(span->upload_row) ? list_at(&pass->aggregator->operations[KIND_TRANSFER], span->upload_row - 1) : NULL;
    if (upload && upload->result.device == pass->device->result.id)
        upload->result.exposed_ns += in_calls_ns;
}

static struct host_activity idle_across_spans(struct pass *pass, int64_t to_ns)
{
    const struct call_history *history = &pass->aggregator->calls;
    struct device_state *device = pass->device;
    struct host_activity host = {0};
    idle_until(pass, min64(to_ns, history->begin_ns), IDLE_UNATTRIBUTED);
    while (device->attributed_until_ns < to_ns) {
        const struct call_span *span = list_at(&history->spans, pass->next_span);
        if (!span) {
            note_wait(pass, to_ns, cause_outside_calls(history));
            idle_until(pass, to_ns, cause_outside_calls(history));
            break;
        }
        note_wait(pass, min64(span->start_ns, to_ns), span->cause_before);
        int64_t outside_ns = idle_until(pass, min64(span->start_ns, to_ns), span->cause_before);
        if (outside_ns >= SHORTEST_NAMED_GAP_NS && pass->next_span && span->cause_before != IDLE_PAUSED)
            count_gap(pass, span, outside_ns);
        int64_t until_ns = min64(span->end_ns, to_ns), length_ns = max64(span->end_ns - span->start_ns, 1);
        if (until_ns > device->attributed_until_ns) {
            pass->within = span;
            pass->between_share = span->between_ns > 0 ? ratio(min64(span->between_ns, length_ns), length_ns) : 0;
            idle_within_span(pass, until_ns, &host);
        }
        pass->next_span += span->end_ns <= device->attributed_until_ns;
    }
    return host;
}

/* Attributes idle time to whatever the host was doing. */
ALWAYS_INLINE struct host_activity idle_for_host(struct pass *pass, int64_t to_ns)
{
    struct host_activity host = {0};
    if (to_ns <= pass->device->attributed_until_ns)
        return host;
    if (!pass->within || to_ns > pass->within->end_ns)
        return idle_across_spans(pass, to_ns);
    idle_within_span(pass, to_ns, &host);
    return host;
}

/* All that the host did before the first command, and again before the first launch, is start-up. */
static void end_startup(struct device_state *device, const struct command *command)
{
    device->waits.startup_until_ns = command->host_view.call_ns;
    device->waits.startup_thread = command->thread;
    int64_t *idle_ns = device->result.idle_ns;
    idle_ns[IDLE_STARTUP] += idle_ns[IDLE_HOST_CODE] + idle_ns[IDLE_MAPPED] + idle_ns[IDLE_API];
    idle_ns[IDLE_HOST_CODE] = idle_ns[IDLE_MAPPED] = idle_ns[IDLE_API] = 0;
    list_each(gap, &device->gaps)
        gap->idle_ns = gap->count = 0;
}

static bool has_span(const struct command *command)
{
    return likely(command->outcome == OUTCOME_SUCCEEDED) || command->flags & COMMAND_IN_BATCH;
}

/* For an enqueued command that may have been compiled first, or that waits for others. */
static __attribute__((noinline)) void idle_while_held_up(struct pass *pass, const struct command *command,
                                                         struct operation *operation, int64_t start_ns)
{
    int64_t times[TIME_COUNT] = {0}, trusted_ns = min64(start_ns, pass->trusted_ns);
    if (has_span(command))
        clock_map_apply(&pass->device->clock, &pass->device->line, &command->host_view, command->times, times);
    int64_t submit_ns = max64(times[SUBMIT], command->host_view.call_ns);
    if (command->flags & COMMAND_MAY_COMPILE) {
        int64_t from_ns = command->flags & COMMAND_DEPENDENT ? submit_ns : pass->device->attributed_until_ns;
        if (trusted_ns - from_ns >= SHORTEST_COMPILE_NS) {
            idle_until(pass, from_ns, IDLE_DEPENDENCIES);
            pass->compile_ns = idle_until(pass, trusted_ns, IDLE_BUILDING);
            operation->compile_ns += pass->compile_ns;
        }
    }
    if (command->flags & COMMAND_DEPENDENT) {
        int64_t ready_ns = min64(max64(submit_ns, start_ns - LONGEST_LATENCY_NS), trusted_ns);
        /* What it waited for may be a user event, which the host's code completes. */
        note_wait(pass, ready_ns, IDLE_HOST_CODE);
        idle_until(pass, ready_ns, IDLE_DEPENDENCIES);
    }
}

/* Attributes the idle time before a command starts, and returns the part that is the cost of issuing it. */
ALWAYS_INLINE int64_t idle_before(struct pass *pass, const struct command *command, struct operation *operation,
                                  int64_t start_ns)
{
    struct device_state *device = pass->device;
    int64_t trusted_ns = min64(start_ns, pass->trusted_ns);
    struct host_activity host = idle_for_host(pass, min64(command->host_view.call_ns, trusted_ns));
    if (unlikely(!device->launched) && (!device->started || command->kind == KIND_KERNEL)) {
        end_startup(device, command);
        host.in_calls_ns = 0;
        device->started = true;
        device->launched = command->kind == KIND_KERNEL;
    }
    if (unlikely(command->flags & (COMMAND_MAY_COMPILE | COMMAND_DEPENDENT)))
        idle_while_held_up(pass, command, operation, start_ns);
    if (unlikely(pass->aggregator->samples.is_on))
        device_waits_close(&device->waits, command->thread);
    /* Had the host not waited, this command would have been ready when the last one ended. */
    device->result.round_trips += host.waited;
    int64_t latency_ns = idle_until(pass, trusted_ns, host.waited ? IDLE_ROUND_TRIP : IDLE_LATENCY);
    idle_until(pass, start_ns, IDLE_UNATTRIBUTED);
    return host.in_calls_ns + latency_ns;
}

static struct host_record host_record(const struct aggregator *aggregator, const struct device_state *device)
{
    const struct api_row *callbacks = list_at(&aggregator->api, API_clSetEventCallback);
    return (struct host_record){&aggregator->calls, device->trusted_ns,
                                device->result.accelerator_type == ACCELERATOR_CPU, callbacks && callbacks->count};
}

static __attribute__((noinline)) void hand_over(struct aggregator *aggregator, struct device_state *device,
                                                int64_t thread, int64_t call_ns, bool same_queue)
{
    host_threads_hand_over(&aggregator->threads, &device->turn,
                           (struct turn){thread, device->result.kernel_ns, device->attributed_busy_ns},
                           (struct handover){call_ns, overlap_last_end_ns(&device->overlap), same_queue});
}

ALWAYS_INLINE void count_for_queue_and_thread(struct pass *pass, const struct command *command, int64_t start_ns,
                                              int64_t end_ns)
{
    struct queue_state *queue = list_at(&pass->aggregator->queues, command->queue - 1);
    if (unlikely(!queue))
        queue = &pass->device->other_queues;
    if (unlikely(command->thread != pass->device->turn.thread))
        hand_over(pass->aggregator, pass->device, command->thread, command->host_view.call_ns,
                  queue->busy_until_ns == overlap_last_end_ns(&pass->device->overlap) &&
                      !(command->flags & COMMAND_OUT_OF_ORDER));
    if (likely(end_ns > queue->busy_until_ns)) {
        queue->result.busy_ns += end_ns - max64(start_ns, queue->busy_until_ns);
        queue->busy_until_ns = end_ns;
    }
}

/* The device was busy from START to END, which are given on the host's clock. Returns how much of that was new. */
ALWAYS_INLINE int64_t attribute_busy(struct pass *pass, const struct command *command, int64_t start_ns, int64_t end_ns)
{
    struct device_state *device = pass->device;
    int64_t now_ns = pass->aggregator->now_ns, duration_ns = command->times[END] - command->times[START], late_ns = 0;
    /* In the profile of a window, a command may end after the window does. */
    if (unlikely(end_ns > now_ns)) {
        late_ns = min64(end_ns - now_ns, duration_ns);
        end_ns = now_ns;
    }
    count_for_queue_and_thread(pass, command, start_ns, end_ns);
    int64_t busy_ns = advance(pass, end_ns, &device->attributed_busy_ns);
    bool whole =
        interval_set_add(&device->busy, (struct interval){command->times[START], command->times[END] - late_ns});
    if (command->kind == KIND_KERNEL) {
        int64_t kernel_ns = busy_ns + overlap_add_kernel(&device->overlap, start_ns, end_ns);
        device->result.kernel_ns += kernel_ns;
        if (unlikely(end_ns <= device->doubted_until_ns))
            device->late_kernel_ns += duration_ns - kernel_ns;
    } else {
        whole &= overlap_add_transfer(&device->overlap, start_ns, end_ns,
                                      command->kind == KIND_TRANSFER ? command->row : -1);
    }
    if (unlikely(!whole))
        aggregator_out_of_memory(pass->aggregator);
    return busy_ns;
}

static bool is_narrow(const struct device *device, const struct operation_state *kernel, const struct command *launch)
{
    const struct shape_state *shape = list_at(&kernel->shapes, launch->shape);
    return shape && launch->work_items / max64(sizes_product(&shape->result.local), 1) < device->compute_units;
}

ALWAYS_INLINE int64_t traits_of(const struct device *device, const struct command *command,
                                const struct operation_state *state)
{
    const struct operation *operation = &state->result;
    if (command->kind == KIND_KERNEL)
        return STEP_KERNEL | (command->times[END] - command->times[START] < TINY_KERNEL_NS ? STEP_TINY
                              : is_narrow(device, state, command)                          ? STEP_NARROW
                                                                                           : 0);
    if (command->kind != KIND_TRANSFER)
        return 0;
    return (command->bytes < SMALL_TRANSFER_BYTES ? STEP_SMALL : 0) |
           (operation->direction == HOST_TO_DEVICE ? STEP_UPLOAD : 0) |
           (operation->direction == DEVICE_TO_HOST ? STEP_DOWNLOAD : 0) |
           (command->flags & (COMMAND_MAPS | COMMAND_UNMAPS) ? STEP_MAP : 0) |
           (command->flags & COMMAND_REPEATS ? STEP_REPEAT : 0);
}

/*
 * A CPU wakes its threads, and hands work to them, within a kernel's time. A tiny launch shows that by being far longer
 * than the usual one of its work size, and the usual one by being a little longer than the fastest.
 */
static __attribute__((noinline)) int64_t delay_within(const struct operation_state *kernel,
                                                      const struct command *launch)
{
    const struct shape_state *shape = list_at(&kernel->shapes, launch->shape);
    if (!shape || !shape->watch.count)
        return 0;
    const struct stats *time_ns = kernel->shapes.count > 1 ? &shape->result.time_ns : &kernel->without_batch.time_ns;
    int64_t duration_ns = launch->times[END] - launch->times[START], usual_ns = round64(real_exp(shape->watch.level));
    int64_t work_ns = max64(time_ns->min, usual_ns - LONGEST_SHARING_NS);
    return max64((duration_ns > 2 * usual_ns ? duration_ns : min64(duration_ns, usual_ns)) - work_ns, 0);
}

/* No fix changes a command whose own times are not known. */
static void replay_untimed(struct pass *pass, const struct command *command, int64_t start_ns, int64_t end_ns)
{
    int64_t traits = command->kind == KIND_KERNEL ? STEP_KERNEL : 0;
    what_if_add(&pass->device->replay, host_record(pass->aggregator, pass->device),
                &(struct step){traits, 1, command->host_view.call_ns, start_ns, end_ns, end_ns - start_ns});
}

/* It ran within its batch's span, or else at some time between its enqueue and the moment that it was seen to end. */
static __attribute__((noinline)) void attribute_untimed(struct pass *pass, const struct command *command,
                                                        struct operation *operation)
{
    if (command->flags & COMMAND_IN_BATCH) {
        int64_t times[TIME_COUNT];
        clock_map_apply(&pass->device->clock, &pass->device->line, &command->host_view, command->times, times);
        idle_before(pass, command, operation, min64(times[START], pass->aggregator->now_ns));
        attribute_busy(pass, command, times[START], times[END]);
        replay_untimed(pass, command, times[START], times[END]);
        return;
    }
    idle_before(pass, command, operation, command->host_view.call_ns);
    idle_until(pass, command->host_view.seen_ns, IDLE_UNATTRIBUTED);
    replay_untimed(pass, command, command->host_view.call_ns, command->host_view.seen_ns);
}

static void attribute_timed(struct pass *pass, const struct command *command, struct operation_state *operation)
{
    struct aggregator *aggregator = pass->aggregator;
    struct device_state *device = pass->device;
    int64_t times[TIME_COUNT];
    stats_batch_expect(aggregator, command);
    clock_map_apply_to_span(&device->clock, &device->line, &command->host_view, command->times, times);
    if (!operation->first_start_ns)
        operation->first_start_ns = times[START];
    operation->last_end_ns = max64(operation->last_end_ns, times[END]);
    if (command->kind == KIND_KERNEL)
        stats_batch_watch(aggregator, operation, command, times[START]);

    /* A marker does no work, but it shows what the commands behind it were waiting for. */
    int64_t start_ns = min64(times[is_work(command->kind) ? START : END], aggregator->now_ns), overhead_ns = 0;
    if (start_ns > device->attributed_until_ns || !device->launched)
        overhead_ns = idle_before(pass, command, &operation->result, start_ns);
    operation->result.overhead_ns += overhead_ns;
    if (!is_work(command->kind))
        return;

    count_device_time(aggregator, command->scope, command->site, command->times[END] - command->times[START]);
    int64_t busy_ns = attribute_busy(pass, command, start_ns, times[END]);
    int64_t traits = traits_of(&device->result, command, operation), call_ns = command->host_view.call_ns;
    /* Without the calls there is no account, and so no saving. */
    if (likely(aggregator->profile.session.options.detailed) &&
        !what_if_join(&device->replay, traits, call_ns, start_ns, times[END])) {
        what_if_add(&device->replay, host_record(pass->aggregator, pass->device),
                    &(struct step){traits, 1, call_ns, start_ns, times[END], times[END] - start_ns, busy_ns,
                                   pass->compile_ns, command->flags & COMMAND_DEPENDENT});
        pass->compile_ns = 0;
    }
    if (device->result.accelerator_type == ACCELERATOR_CPU && traits & STEP_TINY &&
        times[END] - start_ns > EMPTY_KERNEL_NS)
        device->replay.step.delay_ns += delay_within(operation, command);
    if (traits & STEP_SMALL) {
        operation->result.small_count++;
        operation->result.small_cost_ns += overhead_ns + busy_ns;
    }
}

/* One of a command's times on the host's clock, close enough to order commands by, without the clock map. */
static int64_t roughly_ns(const struct command *command, int which)
{
    bool known = has_span(command) && command->times[QUEUED] != UNMEASURED;
    return command->host_view.call_ns + (known ? command->times[which] - command->times[QUEUED] : 0);
}

/* Nothing that is in flight on an in-order queue started before the last end there. */
static void note_latest_end(struct device_state *device)
{
    const struct command *command = list_last(&device->ended);
    if (!command || command->flags & COMMAND_OUT_OF_ORDER)
        return;
    uint32_t recent = (uint32_t)command->queue % RECENT_QUEUES;
    int64_t noted_ns = device->queues[recent] == command->queue ? device->queue_ends_ns[recent] : 0;
    device->queues[recent] = command->queue;
    device->queue_ends_ns[recent] = max64(roughly_ns(command, END), noted_ns);
}

/* The earliest that a command which has not ended can have started. */
static int64_t earliest_unknown_ns(const struct aggregator *aggregator, struct device_state *device)
{
    note_latest_end(device);
    int64_t earliest_ns = INT64_MAX;
    list_each(command, &aggregator->slots) {
        if (command->flight != IN_FLIGHT || command->device != device - aggregator->devices.items ||
            !is_work(command->kind))
            continue;
        uint32_t recent = (uint32_t)command->queue % RECENT_QUEUES;
        int64_t ready_ns = device->queues[recent] == command->queue ? device->queue_ends_ns[recent] : 0;
        earliest_ns = min64(earliest_ns, max64(command->host_view.call_ns, ready_ns));
    }
    list_each(command, &device->undecided)
        earliest_ns = min64(earliest_ns, roughly_ns(command, START));
    return earliest_ns;
}

/* Takes the commands whose place in the order is certain. Up to `forced_ns` it takes all, and the idle time too. */
static void run_pass(struct aggregator *aggregator, struct device_state *device, int64_t forced_ns)
{
    struct pass pass = {aggregator, device, .trusted_ns = earliest_unknown_ns(aggregator, device),
                        .next_span = call_history_find(&aggregator->calls, device->attributed_until_ns),
                        .next_own = call_history_find_own(&aggregator->calls, device->attributed_until_ns)};
    device->trusted_ns = pass.trusted_ns;
    command_list *ended = &device->ended;
    struct ranked *order =
        order_by(ended->items, ended->count, sizeof *ended->items, offsetof(struct command, times[START]));
    if (!order) {
        aggregator_out_of_memory(aggregator);
        ended->count = 0;
        return;
    }
    const struct process *process = list_at(&aggregator->profile.processes, 0);
    clock_map_solve(&device->clock, process ? process->clock_origin_ns : 0);
    device->line = (struct clock_line){0};
    bool is_last = forced_ns >= aggregator->now_ns;
    int64_t idle_until_ns = min64(forced_ns, pass.trusted_ns);
    int64_t certain_ns = is_last ? INT64_MAX : max64(pass.trusted_ns, forced_ns);
    /* One queue's ends may all come before those of another, which has as many in flight. */
    size_t most_held = MAX_HELD_COMMANDS + aggregator->slots.count;
    size_t left = ended->count;
    for (const struct ranked *next = order; left; next++, left--) {
        struct command *command = &ended->items[next->index];
        if (unlikely(command->host_view.seen_ns > certain_ns) && roughly_ns(command, START) > certain_ns &&
            left < most_held) {
            idle_until_ns = min64(idle_until_ns, command->host_view.call_ns);
            break;
        }
        struct operation_state *operation = operation_of(aggregator, command);
        if (likely(operation && command->outcome == OUTCOME_SUCCEEDED))
            attribute_timed(&pass, command, operation);
        else if (operation && is_work(command->kind))
            attribute_untimed(&pass, command, &operation->result);
        command->flight = IGNORED;
    }
    free(order);
    idle_for_host(&pass, idle_until_ns);
    if (is_last)
        idle_until(&pass, forced_ns, IDLE_UNATTRIBUTED);
    if (device->attributed_until_ns > pass.trusted_ns)
        device->doubted_until_ns = device->attributed_until_ns;

    size_t held = 0;
    for (size_t i = 0; held < left && i < ended->count; i++)
        if (ended->items[i].flight != IGNORED)
            ended->items[held++] = ended->items[i];
    ended->count = held;
    /* A pass looks at every slot, so many commands in flight make passes rarer. */
    device->pass_delay = (int64_t)(2 * held + aggregator->slots.count / 8);
}

void idle_add_command(struct aggregator *aggregator, struct device_state *device, const struct command *command)
{
    note_latest_end(device);
    struct command *ended = list_push(&device->ended);
    if (!ended) {
        aggregator_out_of_memory(aggregator);
        return;
    }
    *ended = *command;
    /* With no times of its own, it sorts behind the command that ended before it. */
    if (!has_span(command))
        ended->times[START] = device->ended.count > 1 ? ended[-1].times[START] : 0;
    if ((int64_t)device->ended.count >= COMMANDS_PER_PASS + device->pass_delay)
        run_pass(aggregator, device, 0);
}

int64_t idle_catch_up(struct aggregator *aggregator, int64_t time_ns, bool force)
{
    /* With that much in flight, a pass is too costly. */
    bool affordable = aggregator->slots.count <= 16 * (MAX_SPANS + (size_t)aggregator->calls.extra_spans);
    int64_t reached_ns = time_ns;
    list_each(device, &aggregator->devices) {
        if (device->attributed_until_ns < time_ns && affordable)
            run_pass(aggregator, device, force ? time_ns : min64(time_ns, earliest_unknown_ns(aggregator, device)));
        reached_ns = min64(reached_ns, device->attributed_until_ns);
    }
    return reached_ns;
}

void idle_forget_calls(struct aggregator *aggregator, int64_t time_ns)
{
    list_each(device, &aggregator->devices)
        what_if_catch_up(&device->replay, host_record(aggregator, device), time_ns);
    call_history_forget(&aggregator->calls, time_ns);
}

void idle_count_samples(struct aggregator *aggregator, int64_t until_ns)
{
    bool any_started = false;
    list_each(device, &aggregator->devices) {
        samples_judge(&aggregator->samples, as_judge(device));
        any_started |= device->started;
    }
    samples_count(&aggregator->samples, until_ns, !any_started);
}

void idle_finish(struct aggregator *aggregator, int64_t end_ns)
{
    aggregator->now_ns = end_ns;
    list_each(device, &aggregator->devices) {
        run_pass(aggregator, device, end_ns);
        hand_over(aggregator, device, 0, end_ns, false);
        what_if_finish(&device->replay, host_record(aggregator, device), aggregator->begin_ns, end_ns);
    }
    idle_count_samples(aggregator, INT64_MAX);
    host_threads_finish(&aggregator->threads, end_ns - aggregator->begin_ns);
}
