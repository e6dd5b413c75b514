#include "core/aggregate/idle/causes.h"

#include "core/aggregate/idle/steps.h"
#include "core/aggregate/state/stats_batch.h"
#include "core/base/real.h"

enum { MAX_GAPS = 256, SPANS_SEARCHED = 64 };

#define SHORTEST_NAMED_GAP_NS (5 * MICROSECOND)
#define LONGEST_ROUND_TRIP_NS (5 * MILLISECOND) /* a wait that goes on past this is for something else */
#define LONGEST_LATENCY_NS (100 * MICROSECOND)
#define SHORTEST_COMPILE_NS MILLISECOND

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

__attribute__((noinline)) void causes_hand_over(struct aggregator *aggregator, struct device_state *device,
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
        causes_hand_over(pass->aggregator, pass->device, command->thread, command->host_view.call_ns,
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

/* It ran within its batch's span, or else at some time between its enqueue and the moment that it was seen to end. */
static __attribute__((noinline)) void attribute_untimed(struct pass *pass, const struct command *command,
                                                        struct operation *operation)
{
    if (command->flags & COMMAND_IN_BATCH) {
        int64_t times[TIME_COUNT];
        clock_map_apply(&pass->device->clock, &pass->device->line, &command->host_view, command->times, times);
        idle_before(pass, command, operation, min64(times[START], pass->aggregator->now_ns));
        attribute_busy(pass, command, times[START], times[END]);
        steps_add_untimed(pass->aggregator, pass->device, command, times[START], times[END]);
        return;
    }
    idle_before(pass, command, operation, command->host_view.call_ns);
    idle_until(pass, command->host_view.seen_ns, IDLE_UNATTRIBUTED);
    steps_add_untimed(pass->aggregator, pass->device, command, command->host_view.call_ns, command->host_view.seen_ns);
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
    int64_t traits = steps_add_timed(aggregator, device, command, operation,
                                     (struct placing){start_ns, times[END], busy_ns, &pass->compile_ns});
    if (traits & STEP_SMALL) {
        operation->result.small_count++;
        operation->result.small_cost_ns += overhead_ns + busy_ns;
    }
}

void causes_add_command(struct pass *pass, const struct command *command)
{
    struct operation_state *operation = operation_of(pass->aggregator, command);
    if (likely(operation && command->outcome == OUTCOME_SUCCEEDED))
        attribute_timed(pass, command, operation);
    else if (operation && is_work(command->kind))
        attribute_untimed(pass, command, &operation->result);
}

void causes_end_pass(struct pass *pass, int64_t idle_until_ns, int64_t unknown_until_ns)
{
    idle_for_host(pass, idle_until_ns);
    idle_until(pass, unknown_until_ns, IDLE_UNATTRIBUTED);
}
