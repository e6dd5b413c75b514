/*
 * The store, the live session and the reader of captures together, with small blocks so that every boundary is crossed
 * often. The bench writes random records, and keeps the truth to compare a profile with.
 */
#pragma once

#include "core/session/from_capture.h"
#include "core/session/live_session.h"
#include "tests/unit/dice.h"

#include <unistd.h>

/* Far smaller than a real block, so that a short test fills many. */
enum { SMALL_BLOCK_BYTES = 4096 };
enum { LOGS = 3, KERNELS = 3, SLOTS = 16, TOTALS_COPIES = 20 };

struct bench {
    char path[32];
    int fd;
    struct live_session live;
    struct thread_log *logs[LOGS];
    uint64_t seed;
    int64_t now_ns, in_flight[SLOTS], counts[KERNELS], totals_ns[KERNELS];
    bool summarizes;           /* some launches are in totals only */
    bool stalled;              /* step() gives the consumer no turn */
    int64_t duration_ns;       /* of every launch, or 0 for random ones */
    LIST(int64_t) launched_ns; /* when each launch that has a record was enqueued */
    struct totals_entry *totals[KERNELS][TOTALS_COPIES][2];
};

void open_bench(struct bench *bench, uint64_t seed, int64_t limit_bytes);

/* Writes one record, and now and then lets the consumer catch up. */
void step(struct bench *bench);
void keep_up(struct bench *bench);

/* Takes more steps, and then finalizes the capture and completes the session. */
void run_to_the_end(struct bench *bench, int steps);

/* Reads the file as a kill at this moment would leave it. Returns NULL, or the problem. */
const char *read_capture(int fd, struct profile *profile);
const char *read_window(int fd, struct window window, struct profile *profile);

void expect_truth(const struct bench *bench, const struct profile *profile);
void expect_truth_in_file(const struct bench *bench);

void free_live_session(struct live_session *live);
void close_bench(struct bench *bench);
