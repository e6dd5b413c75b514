/*
 * What the host has lately been doing: which OpenCL call it was in, if any. One history serves all the program's
 * threads, and time that two calls share stays with the one that returned first. One thread at a time.
 *
 * The history is a list of spans that do not overlap. A span is one call, or a run of trivial calls close together.
 * clprof's own work is in a list of its own, since it may lie within a call or between two.
 * The functions that change it return false if memory is short.
 */
#pragma once

#include "core/format/decode.h"
#include "core/profile/profile.h"
#include "core/stats/interval_set.h"

/* Calls and pauses this short are joined into runs. A wait that short found nothing to wait for. */
#define TRIVIAL_NS 300

/* A call as a report would name it. All zeros is none. */
struct call_place {
    int32_t api_plus_one, site, scope;
};

struct call_span {
    int64_t start_ns, end_ns;
    int64_t between_ns;              /* within a run, the time outside its calls */
    int64_t cause, cause_before;     /* why a device would be idle in its calls, and in the time before each */
    struct call_place first, latest; /* its first call worth naming, and the latest such call so far */
    int64_t upload_row; /* 1 more than the row of transfers that it counts in, if it creates an object with data */
    int64_t flaws, avoidable_ns; /* a bit for each flaw whose fix would do away with this much of it */
};

struct own_span {
    int64_t start_ns, end_ns, thread;
};

/* All zeros is empty. */
struct call_history {
    LIST(struct call_span) spans;
    int64_t begin_ns;     /* what came before is forgotten */
    int64_t run_until_ns; /* while the last span is a run that may grow; else 0 */
    int64_t open_maps;    /* since the last launch: a map that outlasts a launch is persistent, and not host work */
    bool paused;
    int64_t argument_call_ns;  /* the duration of the last quick call that set an argument, and was timed */
    int64_t untimed_ns;        /* an estimate for those since the last timed call of any kind */
    int64_t extra_spans;       /* how many more than usual it may hold, for commands whose ends are yet to come */
    LIST(struct own_span) own; /* sorted and disjoint */
    int64_t own_until_ns;      /* the end of the last of those */
    /* These cover the whole session. `in_calls` includes `in_own_work`. */
    struct interval_set in_calls, in_own_work;
    int64_t waiting_ns;
    int64_t build_flaws, creation_flaws; /* of the latest such calls; releasing what they made goes with them */
};

/* A copy, so that the record that it came from can stay in registers. */
struct timed_call {
    int64_t end_ns, duration_ns;
    struct call_place place;
    bool enqueues, blocks;
    int32_t thread;
};

static inline enum idle_cause cause_outside_calls(const struct call_history *history)
{
    return history->paused ? IDLE_PAUSED : history->open_maps ? IDLE_MAPPED : IDLE_HOST_CODE;
}

/* Adds a call to the open run, or returns false if it needs a span of its own. */
ALWAYS_INLINE bool call_history_extend_run(struct call_history *history, int64_t end_ns, int64_t duration_ns,
                                           struct call_place place)
{
    struct call_span *run = end_ns < history->run_until_ns ? list_last(&history->spans) : NULL;
    if (unlikely(!run || duration_ns >= TRIVIAL_NS || end_ns - run->end_ns >= 2 * TRIVIAL_NS))
        return false;
    run->between_ns += max64(end_ns - duration_ns - run->end_ns, 0);
    run->end_ns = max64(end_ns, run->end_ns);
    if (place.site) {
        run->latest = place;
        if (unlikely(!run->first.api_plus_one))
            run->first = place;
    }
    return true;
}

bool call_history_add(struct call_history *history, const struct timed_call *call, int64_t session_begin_ns);

/* Says which fixes would do away with the latest call that builds, or that creates. Returns its span, or NULL. */
struct call_span *call_history_blame(struct call_history *history, enum api_role role, int64_t flaws);

/* Adds an empty span, because the cause of the time outside calls is about to change. */
bool call_history_mark(struct call_history *history, int64_t time_ns);

/* Counts the maps that a command opens or closes. */
bool call_history_note_maps(struct call_history *history, const struct detail *detail);

/* The index of the first span that ends after `time_ns`. */
size_t call_history_find(const struct call_history *history, int64_t time_ns);

/* Spans of clprof's own work may come in any order, and may overlap. */
bool call_history_add_own(struct call_history *history, struct own_span span);

/* The index of the first span of own work that ends after `time_ns`. */
size_t call_history_find_own(const struct call_history *history, int64_t time_ns);

/* How much of `call` its thread spent on clprof's own work. */
int64_t call_history_own_part_ns(const struct call_history *history, struct own_span call);

/* Forgets the spans that end by `time_ns`. */
void call_history_forget(struct call_history *history, int64_t time_ns);

/* Makes room by joining ordinary calls that lie close together into runs, in the older half. */
void call_history_pool(struct call_history *history);
