#include "core/account/call_history.h"

#include "core/base/order.h"

#include <string.h>

#define LONGEST_RUN_NS (20 * MICROSECOND)

enum { SPANS_SINCE_CALL = 8 };

static enum idle_cause cause_of_call(const struct timed_call *call)
{
    enum api_role role = api_role(call->place.api_plus_one - 1);
    return call->blocks || role == ROLE_WAITS ? IDLE_ROUND_TRIP : role == ROLE_BUILDS ? IDLE_BUILDING : IDLE_API;
}

static int64_t flaws_of_call(struct call_history *history, const struct timed_call *call)
{
    int64_t api = call->place.api_plus_one - 1;
    switch (api_role(api)) {
    case ROLE_BUILDS:
        return history->build_flaws = FLAW_BIT(FLAW_COMPILING);
    case ROLE_CREATES:
        return FLAW_BIT(FLAW_CHURN);
    case ROLE_FREES:
        return FLAW_BIT(FLAW_CHURN) | (api == API_clReleaseMemObject ? history->creation_flaws : 0);
    default:
        return api == API_clReleaseProgram ? history->build_flaws : 0;
    }
}

/* Ends the open run, whose calls then count as time inside OpenCL. */
ALWAYS_INLINE bool close_run(struct call_history *history)
{
    struct call_span *run = history->run_until_ns ? list_last(&history->spans) : NULL;
    /* Its first call stands for all of them, which spares the others a look-up. */
    if (run && run->flaws)
        run->avoidable_ns = run->end_ns - run->start_ns - run->between_ns;
    history->run_until_ns = 0;
    return !run || interval_set_add(&history->in_calls, (struct interval){run->start_ns, run->end_ns, run->between_ns});
}

/* Member by member, since a copy of a struct that was just filled stalls the processor. NULL if memory is short. */
ALWAYS_INLINE struct call_span *add_span(struct call_history *history, int64_t start_ns, int64_t end_ns)
{
    struct call_span *span = close_run(history) ? list_push(&history->spans) : NULL;
    if (unlikely(!span))
        return NULL;
    int64_t free_ns = history->spans.count > 1 ? span[-1].end_ns : history->begin_ns;
    span->start_ns = max64(start_ns, free_ns);
    span->end_ns = max64(end_ns, free_ns);
    span->cause_before = cause_outside_calls(history);
    span->between_ns = span->cause = span->upload_row = span->flaws = span->avoidable_ns = 0;
    span->first = span->latest = (struct call_place){0};
    return span;
}

bool call_history_add(struct call_history *history, const struct timed_call *call, int64_t session_begin_ns)
{
    int64_t start_ns = call->end_ns - call->duration_ns;
    struct call_span *span = add_span(history, start_ns, call->end_ns);
    if (unlikely(!span))
        return false;
    bool trivial = call->duration_ns < TRIVIAL_NS;
    span->cause = trivial ? IDLE_API : cause_of_call(call);
    span->flaws = flaws_of_call(history, call);
    span->avoidable_ns = span->flaws ? span->end_ns - span->start_ns : 0;
    if (call->place.site || call->enqueues || span->cause != IDLE_API)
        span->first = span->latest = (struct call_place){call->place.api_plus_one, call->place.site, call->place.scope};
    else if (history->spans.count > 1)
        span->latest = span[-1].latest;
    history->waiting_ns += span->cause == IDLE_ROUND_TRIP ? call->duration_ns : 0;
    if (trivial)
        history->run_until_ns = span->start_ns + LONGEST_RUN_NS;
    return trivial ||
           interval_set_add(&history->in_calls,
                            (struct interval){min64(max64(start_ns, session_begin_ns), call->end_ns), call->end_ns});
}

struct call_span *call_history_blame(struct call_history *history, enum api_role role, int64_t flaws)
{
    *(role == ROLE_BUILDS ? &history->build_flaws : &history->creation_flaws) = flaws;
    /* Calls of other threads may have returned since. */
    for (size_t i = history->spans.count; i-- > 0 && history->spans.count - i <= SPANS_SINCE_CALL;) {
        struct call_span *span = &history->spans.items[i];
        if (api_role(span->first.api_plus_one - 1) == role) {
            span->flaws = flaws;
            return span;
        }
    }
    return NULL;
}

bool call_history_mark(struct call_history *history, int64_t time_ns)
{
    return add_span(history, time_ns, time_ns);
}

bool call_history_note_maps(struct call_history *history, const struct detail *detail)
{
    int64_t change = detail->status ? 0 : !!(detail->flags & COMMAND_MAPS) - !!(detail->flags & COMMAND_UNMAPS);
    bool was_mapped = history->open_maps;
    history->open_maps = detail->kind == KIND_KERNEL ? 0 : max64(history->open_maps + change, 0);
    return was_mapped == (history->open_maps > 0) || close_run(history);
}

size_t call_history_find(const struct call_history *history, int64_t time_ns)
{
    return list_count_up_to(&history->spans, end_ns, time_ns);
}

size_t call_history_find_own(const struct call_history *history, int64_t time_ns)
{
    size_t at = history->own.count;
    while (at && history->own.items[at - 1].end_ns > time_ns)
        at--;
    return at;
}

bool call_history_add_own(struct call_history *history, struct own_span span)
{
    struct interval interval = {span.start_ns, span.end_ns};
    size_t first = call_history_find_own(history, span.start_ns), after = first, count = history->own.count;
    if (!list_push(&history->own))
        return false;
    struct own_span *own = history->own.items;
    for (; after < count && own[after].start_ns < span.end_ns; after++) {
        span.start_ns = min64(span.start_ns, own[after].start_ns);
        span.end_ns = max64(span.end_ns, own[after].end_ns);
    }
    memmove(own + first + 1, own + after, (count - after) * sizeof *own);
    own[first] = span;
    history->own.count = first + 1 + count - after;
    history->own_until_ns = max64(history->own_until_ns, span.end_ns);
    return interval_set_add(&history->in_own_work, interval) && interval_set_add(&history->in_calls, interval);
}

int64_t call_history_own_part_ns(const struct call_history *history, struct own_span call)
{
    int64_t own_ns = 0;
    for (size_t i = call_history_find_own(history, call.start_ns); i < history->own.count; i++) {
        const struct own_span *own = &history->own.items[i];
        if (own->thread == call.thread)
            own_ns += max64(min64(own->end_ns, call.end_ns) - max64(own->start_ns, call.start_ns), 0);
    }
    return own_ns;
}

void call_history_forget(struct call_history *history, int64_t time_ns)
{
    size_t calls = call_history_find(history, time_ns), own = call_history_find_own(history, time_ns);
    history->begin_ns = max64(history->begin_ns, time_ns);
    history->spans.count -= calls;
    history->own.count -= own;
    if (calls)
        memmove(history->spans.items, history->spans.items + calls, history->spans.count * sizeof(struct call_span));
    if (own)
        memmove(history->own.items, history->own.items + own, history->own.count * sizeof(struct own_span));
}

void call_history_pool(struct call_history *history)
{
    struct call_span *spans = history->spans.items, *run = spans;
    size_t count = history->spans.count, older = count / 2;
    if (older < 2)
        return;
    /* At least half of all pairs of neighbours fit within this. */
    int64_t longest_ns = 4 * ((spans[older - 1].end_ns - spans[0].start_ns) / (int64_t)older);
    for (const struct call_span *span = spans + 1; span < spans + count; span++) {
        if (span >= spans + older || run->cause != IDLE_API || span->cause != IDLE_API || run->upload_row ||
            span->upload_row || run->cause_before != span->cause_before || span->end_ns - run->start_ns > longest_ns) {
            *++run = *span;
            continue;
        }
        run->between_ns += span->start_ns - run->end_ns + span->between_ns;
        run->end_ns = span->end_ns;
        run->latest = span->latest;
        run->flaws |= span->flaws;
        run->avoidable_ns += span->avoidable_ns;
        if (!run->first.api_plus_one)
            run->first = span->first;
    }
    history->spans.count = (size_t)(run + 1 - spans);
}
