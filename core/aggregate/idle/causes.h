/*
 * Gives each moment of a device's time its cause, as idle_attribution.h describes, from commands in the order of their
 * starts. One thread at a time.
 */
#pragma once

#include "core/aggregate/state/rows.h"

/* One stretch of that work. It starts as zeros, but for the first three members, `next_span` and `next_own`. */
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

/* Whether its START and END tell when the device worked on it. */
static inline bool has_span(const struct command *command)
{
    return likely(command->outcome == OUTCOME_SUCCEEDED) || command->flags & COMMAND_IN_BATCH;
}

static inline struct judge as_judge(struct device_state *device)
{
    return (struct judge){&device->waits, device->attributed_until_ns, device->attributed_busy_ns};
}

/* Attributes the time up to the command's end. */
void causes_add_command(struct pass *pass, const struct command *command);

/* The device is known to have been idle up to the first time. From there to the second, nothing is known. */
void causes_end_pass(struct pass *pass, int64_t idle_until_ns, int64_t unknown_until_ns);

/* The device goes on to the commands of another thread, or with a `thread` of 0, to none. */
void causes_hand_over(struct aggregator *aggregator, struct device_state *device, int64_t thread, int64_t call_ns,
                      bool same_queue);
