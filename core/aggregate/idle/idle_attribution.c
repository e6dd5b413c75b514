#include "core/aggregate/idle/idle_attribution.h"

#include "core/aggregate/idle/causes.h"
#include "core/aggregate/idle/steps.h"
#include "core/base/order.h"

enum { MAX_HELD_COMMANDS = 8192 };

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
        causes_add_command(&pass, command);
        command->flight = IGNORED;
    }
    free(order);
    causes_end_pass(&pass, idle_until_ns, is_last ? forced_ns : INT64_MIN);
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
        what_if_catch_up(&device->replay, steps_host_record(aggregator, device), time_ns);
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
        causes_hand_over(aggregator, device, 0, end_ns, false);
        what_if_finish(&device->replay, steps_host_record(aggregator, device), aggregator->begin_ns, end_ns);
    }
    idle_count_samples(aggregator, INT64_MAX);
    host_threads_finish(&aggregator->threads, end_ns - aggregator->begin_ns);
}
