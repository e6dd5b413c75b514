/*
 * Describes single commands as events: the first of them for a profile, or every one for a listener that draws a
 * timeline. One thread at a time, as part of an aggregator.
 */
#pragma once

#include "core/aggregate/state/state.h"

/* Mapping clocks can move an instant by this much, and so make two commands of an in-order queue overlap. */
#define MAPPING_JITTER_NS (2 * MICROSECOND)

/* What ties a command to its row of the profile, and to a value in that row's statistics. */
struct counted_as {
    const char *source_hash, *build_options; /* of a kernel, or NULL */
    int64_t run_ns, wait_ns;                 /* on the device's own clock, or UNMEASURED */
};

/* Its texts are the aggregator's. */
struct heard_command {
    struct event event;
    const char *label, *device; /* the name to show, and the device's name or NULL */
    int64_t return_ns;          /* of its enqueue, which the event lacks if that call was not timed */
    bool is_roughly_placed;     /* its queue is in order, but its device's clock disagrees with the host's */
    bool is_open;               /* it was still in flight when the run ended */
    int64_t number;             /* the aggregator's `commands` once it had taken the enqueue, or 0 */
    int64_t site;               /* as events_site_id() gives it */
    const char *scope;
    struct counted_as counted_as;
};

/* Readies an aggregator to be a listener's `whole`. */
void events_solve_clocks(struct aggregator *whole);

/*
 * From `start_ns` on, `listener` hears of each command that ends or will have no end recorded, and no statistics are
 * kept. The aggregator must be a branch of the listener's `whole`.
 */
void events_listen(struct aggregator *aggregator, const struct command_listener *listener, int64_t start_ns);

/* Tells the listener of what is left: the idle time up to `end_ns`, and the commands in flight that never ended. */
void events_end_listening(struct aggregator *aggregator, int64_t end_ns);

/* Tells it of the other commands that never ended, of those that were enqueued by `end_ns`. */
void events_announce_never_ended(const struct command_listener *listener, int64_t end_ns);

/* Tells the aggregator's listener of one command. */
void events_announce(struct aggregator *aggregator, const struct command *command);

/* When the oldest command in flight was enqueued, or `latest_ns` if sooner. It looks at `*slots` slots to tell. */
int64_t events_oldest_in_flight_ns(const struct aggregator *aggregator, int64_t latest_ns, size_t *slots);

/* The number of the scope that holds this one, or 0. */
int64_t events_scope_parent(const struct aggregator *aggregator, int64_t number);

/* The name of a scope, and its depth from 1. NULL for a timer or a number that no scope has. */
const char *events_scope_name(const struct aggregator *aggregator, int64_t number, int *depth);

/* The id in the profile of the site that records give this number, or UNMEASURED. */
int64_t events_site_id(const struct aggregator *aggregator, int64_t number);

/* Describes a command by its times, which must all be on one clock. `operation` may be NULL. */
struct counted_as events_counted_as(const struct operation *operation, const int64_t times[TIME_COUNT], bool is_timed);

/* The rare part of events_count(). */
struct command *events_add(struct aggregator *aggregator);

/* Counts a command. If the profile is to list it, returns the place for its copy, which the caller must fill. */
ALWAYS_INLINE struct command *events_count(struct aggregator *aggregator)
{
    aggregator->commands++;
    bool is_full = (int64_t)aggregator->events.count >= aggregator->profile.session.options.max_events;
    return likely(is_full) ? NULL : events_add(aggregator);
}

/* Fills in the profile's `events` and `in_flight`. */
void events_finish(struct aggregator *aggregator);

/* Brings the timeline's copy of a command up to date, and tells the listener of one that is no longer in flight. */
ALWAYS_INLINE void events_publish(struct aggregator *aggregator, const struct command *command)
{
    union listed_command *listed = list_at(&aggregator->events, command->event);
    if (unlikely(listed))
        listed->command = *command;
    if (unlikely(aggregator->listener) && command->flight != IN_FLIGHT)
        events_announce(aggregator, command);
}
