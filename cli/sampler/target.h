/*
 * One process that is sampled. The sampler's thread.
 *
 * A thread that runs takes its own snapshots, which come through the channel. A thread that is blocked gets no signal.
 * It is polled instead: the kernel tells in /proc where it stopped, and its stack is read while it lies still.
 */
#pragma once

#include "core/samples/channel.h"

struct target;

/* Takes over the channel. NULL if the process is gone. */
struct target *target_open(pid_t pid, struct channel *channel);

/* `problem` is why the process is sampled no further though it runs on, or NULL. */
void target_close(struct target *target, const char *problem);

pid_t target_pid(const struct target *target);

/* How often it wants a round for now. */
int64_t target_round_interval_ns(const struct target *target);

struct round {
    int64_t planned_ns;  /* when it should have begun, on CLOCK_MONOTONIC_RAW */
    int64_t interval_ns; /* between rounds, on average */
    int32_t stride;      /* to keep the cost down, only one sample in so many is taken */
};

/* False if the target should be closed. */
bool target_sample(struct target *target, struct round round);

/* Only tells the process that it is sampled no further. Safe in a signal handler. */
void target_abandon(struct target *target);
