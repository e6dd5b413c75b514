#include "preload/sampling/sampling.h"

#include "core/format/decode.h"
#include "core/options/options.h"
#include "preload/os/clock.h"
#include "preload/os/process.h"
#include "preload/sampling/cpu_timer.h"
#include "preload/sampling/handler_relay.h"
#include "preload/sampling/handover.h"
#include "preload/sampling/sampled_threads.h"
#include "preload/sampling/snapshot.h"

enum { HIGHEST_RATE = 1000 };

#define NAP_NS (250 * MICROSECOND)
#define PATIENCE_NS (2 * SECOND)
#define HURRIED_PATIENCE_NS (300 * MILLISECOND)

static EARLY struct {
    bool was_tried;
    const char *problem; /* why nothing is sampled */
    _Atomic bool is_taking;
    const char *recorded_problem;
    _Atomic int64_t end_ns; /* of the session, or 0 */
} sampling;

/* Options are read in full only when the session starts, and a bad value is reported then. */
static void read_option(struct options *options, enum option_id id)
{
    const char *value = getenv(option_infos[id].variable);
    if (!value || options_set(options, id, value))
        options_set(options, id, "");
}

static const char *start(const char *sampler_name, int64_t rate)
{
    if (process.copy != COPY_PRELOADED)
        return "the process has lost clprof from its LD_PRELOAD";
    const char *problem = cpu_timer_obstacle();
    if (problem)
        return problem;
    int64_t interval_ns = sampled_threads_init(SECOND / min64(rate, HIGHEST_RATE));
    problem = handover_channel(sampler_name, interval_ns);
    if (problem)
        return problem;
    snapshot_look_for_python(sampling_channel);
    handler_relay_start();
    sampled_threads_add_self();
    return NULL;
}

void sampling_start(void)
{
    const char *sampler_name = getenv(SAMPLER_VARIABLE);
    if (!sampler_name || sampling.was_tried)
        return;
    sampling.was_tried = true;
    struct options options = {0};
    read_option(&options, OPTION_ID_STACK_RATE);
    read_option(&options, OPTION_ID_DETAILED);
    if (options.stack_rate > 0 && options.detailed)
        sampling.problem = start(sampler_name, options.stack_rate);
}

struct fact sampling_join_session(void)
{
    sampling_start();
    struct channel *channel = sampling_channel;
    if (channel) {
        snapshot_look_for_python(channel);
        snapshot_pin_python();
        channel->has_session = true;
    }
    return (struct fact){FACT_SAMPLING, .sampling = {channel != NULL, sampling.problem}};
}

static void copy_out(const struct channel *channel, uint64_t position, void *out, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)out)[i] = channel->facts[(position + i) % CHANNEL_FACT_BYTES];
}

static void record_problem(bool (*record)(const struct fact *fact), const char *problem)
{
    if (problem && problem != sampling.recorded_problem)
        record(&(struct fact){FACT_SAMPLING, .sampling = {true, problem}});
    sampling.recorded_problem = problem;
}

void sampling_take_facts(bool (*record)(const struct fact *fact))
{
    struct channel *channel = sampling_channel;
    if (!channel || atomic_exchange(&sampling.is_taking, true))
        return;
    uint64_t position = load_relaxed(&channel->facts_read), end = load_acquire(&channel->facts_written);
    while (position < end && end - position <= CHANNEL_FACT_BYTES) {
        /* The decoder may look a little past the end, and stops at a NUL. */
        uint8_t bytes[LONGEST_FACT_BYTES + RECORD_MAX_BYTES] = {0};
        uint16_t length;
        copy_out(channel, position, &length, sizeof length);
        struct input input = {bytes, bytes + min64(length, LONGEST_FACT_BYTES)};
        copy_out(channel, position + sizeof length, bytes, (size_t)(input.end - bytes));
        position += sizeof length + length;
        struct fact fact;
        get_fact(&input, &fact);
        /* Later samples would show only our own wait for the sampler. */
        if (!input.bad && !(fact.kind == FACT_SAMPLE && sampling.end_ns && fact.sample.time_ns > sampling.end_ns))
            record(&fact);
    }
    store_release(&channel->facts_read, end);
    record_problem(record, sampled_threads_problem(channel));
    sampling.is_taking = false;
}

void sampling_take_last_facts(bool (*record)(const struct fact *fact), bool is_hurried)
{
    struct channel *channel = sampling_channel;
    if (!channel)
        return;
    sampling.end_ns = clock_now();
    /* The exit does not wait for the samples of the last round, so that it waits only for a sampler that is behind. */
    int64_t wanted_ns = sampling.end_ns - longest_round_interval_ns(sampling.end_ns) * 3 / 2;
    int64_t began_ns = read_clock_ns(CLOCK_MONOTONIC);
    for (int64_t naps = 0; channel->caught_up_ns < wanted_ns && !channel->is_closed; naps++) {
        /* Naps are counted, since a machine that is too busy to run us is too busy to run the sampler. */
        bool is_late =
            is_hurried ? read_clock_ns(CLOCK_MONOTONIC) - began_ns > HURRIED_PATIENCE_NS : naps * NAP_NS > PATIENCE_NS;
        if (is_late || !handover_sampler_lives()) {
            record_problem(record, "clprof run did not deliver the last samples in time");
            break;
        }
        sampling_take_facts(record);
        sleep_ns(NAP_NS);
    }
    sampling_take_facts(record);
    channel->is_closed = true;
}

void sampling_after_fork(void)
{
    if (!sampling.was_tried)
        return;
    sampled_threads_forget();
    handover_forget();
    sampling = (__typeof__(sampling)){0};
}
