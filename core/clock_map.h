/*
 * Maps a device's clock onto the host's, with drift. One thread at a time.
 *
 * Each observation bounds the offset (host minus device) at one moment. The tightest bounds are kept for each window
 * of host time, and windows widen as the run goes on, so that the map stays small.
 */
#pragma once

#include "core/fields.h"

struct knot {
    int64_t window, host_ns;
    int64_t low_ns, high_ns;
    int64_t offset_ns; /* set by clock_map_solve() */
};

/* All zeros is empty. */
struct clock_map {
    LIST(struct knot) knots;
    int64_t conflicts;    /* observations that no steady clock could give */
    int64_t timer_probes; /* those that came from clGetDeviceAndHostTimer */
    /* Set by clock_map_solve(). */
    bool is_host_clock;
    int64_t jumps; /* conflicts between windows */
    double drift;  /* the offset's change per nanosecond; NAN if the run was too short to tell */
    int64_t uncertainty_ns;
};

extern const struct layout clock_map_layout;

/* What the host saw of a command. */
struct sighting {
    int64_t call_ns, return_ns; /* of its enqueue call */
    int64_t seen_ns;            /* when it was known to be complete */
};

enum { QUEUED, SUBMIT, START, END, TIME_COUNT };

/* times[QUEUED] and times[SUBMIT] may be UNMEASURED. */
void clock_map_add_command(struct clock_map *map, struct sighting sighting, const int64_t times[TIME_COUNT]);

/* The device's clock read `device_ns` between two host times. Ignored if it disagrees with the commands. */
void clock_map_add_probe(struct clock_map *map, int64_t before_ns, int64_t after_ns, int64_t device_ns);

/* `origin_ns` is CLOCK_MONOTONIC_RAW at host time zero: some drivers stamp commands with that very clock. */
void clock_map_solve(struct clock_map *map, int64_t origin_ns);

/* Turns a command's times into host times that lie between its enqueue call and the moment that it was seen. */
void clock_map_apply(const struct clock_map *map, struct sighting sighting, int64_t times[TIME_COUNT]);
