#include "core/aggregate/idle/host_history.h"

#include "core/aggregate/idle/idle_attribution.h"

/* For commands whose ends come late, the history grows by this many spans for each slot, up to a limit. */
enum { SPANS_PER_SLOT = 4, MAX_EXTRA_SPANS = 131072 };

/*
 * Most drivers are asked about a command only once the program has waited for it, and until then the calls since its
 * enqueue are needed. So a history that cannot forget its older half grows, then gets coarser, and only then forgets.
 */
static void make_room(struct aggregator *aggregator)
{
    struct call_history *history = &aggregator->calls;
    int64_t middle_ns = history->spans.count >= history->own.count
                            ? history->spans.items[history->spans.count / 2 - 1].end_ns
                            : history->own.items[history->own.count / 2 - 1].end_ns;
    middle_ns = min64(middle_ns, aggregator->now_ns - 1);
    idle_forget_calls(aggregator, idle_catch_up(aggregator, middle_ns, false));

    int64_t most = MAX_SPANS + min64(SPANS_PER_SLOT * (int64_t)aggregator->slots.count, MAX_EXTRA_SPANS);
    int64_t crowded = most / 8 * 7;
    if ((int64_t)history->spans.count > crowded)
        call_history_pool(history);
    if (max64((int64_t)history->spans.count, (int64_t)history->own.count) > crowded) {
        idle_catch_up(aggregator, middle_ns, true);
        idle_forget_calls(aggregator, middle_ns);
    }
    int64_t kept = max64((int64_t)history->spans.count, (int64_t)history->own.count);
    /* Only damage makes calls that all end at one instant, and those cannot be told apart by age. */
    if (kept > crowded)
        history->spans.count = history->own.count = kept = 0;
    history->extra_spans = clamp64(2 * kept, MAX_SPANS, most) - MAX_SPANS;
}

static bool is_full(const struct call_history *history, size_t count)
{
    return unlikely(count >= MAX_SPANS) && (int64_t)count - MAX_SPANS >= history->extra_spans;
}

static struct call_history *history_with_room(struct aggregator *aggregator)
{
    if (is_full(&aggregator->calls, aggregator->calls.spans.count))
        make_room(aggregator);
    return &aggregator->calls;
}

void host_history_add_own_work(struct aggregator *aggregator, struct own_span span)
{
    if (is_full(&aggregator->calls, aggregator->calls.own.count))
        make_room(aggregator);
    if (!call_history_add_own(&aggregator->calls, span))
        aggregator_out_of_memory(aggregator);
}

void host_history_add_call(struct aggregator *aggregator, const struct timed_call *call)
{
    int64_t waiting_ns = aggregator->calls.waiting_ns;
    if (!call_history_add(history_with_room(aggregator), call, aggregator->begin_ns))
        aggregator_out_of_memory(aggregator);
    if (aggregator->calls.waiting_ns > waiting_ns)
        host_threads_add_wait(&aggregator->threads, call->thread, call->duration_ns);
}

void host_history_mark(struct aggregator *aggregator, int64_t time_ns)
{
    if (!call_history_mark(history_with_room(aggregator), time_ns))
        aggregator_out_of_memory(aggregator);
}

void host_history_add_sampling_fact(struct aggregator *aggregator, const struct fact *fact)
{
    struct fact taken = *fact;
    /* Such a sample still says where its thread is. */
    if (fact->kind == FACT_SAMPLE &&
        (aggregator->listener || aggregator->calls.paused || fact->sample.time_ns < aggregator->begin_ns))
        taken.sample.weight_ns = 0;
    if (!samples_take_fact(&aggregator->samples, &taken))
        aggregator_out_of_memory(aggregator);
    if (!samples_are_crowded(&aggregator->samples))
        return;
    /* Until the first launch, it is not known which of them are start-up. */
    bool any_launched = false;
    list_each(device, &aggregator->devices)
        any_launched |= device->launched;
    /* The newer half stay, since the command that ends their wait may be yet to come. */
    int64_t middle_ns = aggregator->samples.held.items[aggregator->samples.held.count / 2].time_ns;
    idle_count_samples(aggregator,
                       any_launched ? idle_catch_up(aggregator, min64(middle_ns, aggregator->now_ns - 1), false) : 0);
}

void host_history_finish(struct aggregator *aggregator, int64_t end_ns)
{
    host_history_mark(aggregator, end_ns);
    idle_finish(aggregator, end_ns);
}
