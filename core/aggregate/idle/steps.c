#include "core/aggregate/idle/steps.h"

#include "core/base/real.h"

#define LONGEST_SHARING_NS (3 * MICROSECOND) /* for which threads that are awake hand a launch to one another */

struct host_record steps_host_record(const struct aggregator *aggregator, const struct device_state *device)
{
    const struct api_row *callbacks = list_at(&aggregator->api, API_clSetEventCallback);
    return (struct host_record){&aggregator->calls, device->trusted_ns,
                                device->result.accelerator_type == ACCELERATOR_CPU, callbacks && callbacks->count};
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

int64_t steps_add_timed(const struct aggregator *aggregator, struct device_state *device, const struct command *command,
                        const struct operation_state *operation, struct placing placing)
{
    int64_t traits = traits_of(&device->result, command, operation), call_ns = command->host_view.call_ns;
    int64_t work_ns = placing.end_ns - placing.start_ns;
    /* Without the calls there is no account, and so no saving. */
    if (likely(aggregator->profile.session.options.detailed) &&
        !what_if_join(&device->replay, traits, call_ns, placing.start_ns, placing.end_ns)) {
        what_if_add(&device->replay, steps_host_record(aggregator, device),
                    &(struct step){traits, 1, call_ns, placing.start_ns, placing.end_ns, work_ns, placing.exposed_ns,
                                   *placing.compile_ns, command->flags & COMMAND_DEPENDENT});
        *placing.compile_ns = 0;
    }
    if (device->result.accelerator_type == ACCELERATOR_CPU && traits & STEP_TINY && work_ns > EMPTY_KERNEL_NS)
        device->replay.step.delay_ns += delay_within(operation, command);
    return traits;
}

void steps_add_untimed(const struct aggregator *aggregator, struct device_state *device, const struct command *command,
                       int64_t start_ns, int64_t end_ns)
{
    int64_t traits = command->kind == KIND_KERNEL ? STEP_KERNEL : 0;
    what_if_add(&device->replay, steps_host_record(aggregator, device),
                &(struct step){traits, 1, command->host_view.call_ns, start_ns, end_ns, end_ns - start_ns});
}
