/*
 * The working state of an aggregator. Other folders see it only so that they can hold one. One thread at a time.
 *
 * Each row of a profile has a state here. Its `result` holds the names and counts that mean the same in the finished
 * profile, and the other members are what it takes to work out the rest. Instants are on the host's clock. Sites and
 * scopes go by the numbers that records give them, from 1. Every member needs a row in checkpoint.c.
 */
#pragma once

#include "core/account/data_flow.h"
#include "core/account/host_threads.h"
#include "core/account/overlap.h"
#include "core/account/what_if.h"
#include "core/format/standing.h"
#include "core/health/health.h"
#include "core/samples/samples.h"
#include "core/stats/clock_map.h"

enum flight { SLOT_FREE, IN_FLIGHT, IGNORED };

/* One command, from its enqueue until its time has been attributed. */
struct command {
    int32_t flight, outcome, error;
    int32_t kind, row, shape, event; /* indexes; `shape` and `event` may be -1 */
    int32_t device, queue, thread, scope, site, flags;
    uint32_t number; /* only for a listener; checkpoints leave it out */
    struct host_view host_view;
    int64_t bytes, work_items;
    int64_t times[TIME_COUNT]; /* on the device's clock */
};
typedef LIST(struct command) command_list;

/* One of the first commands, which the profile lists. It has room to become its event, since fresh memory is slow. */
union listed_command {
    struct command command;
    struct event event;
};
_Static_assert(sizeof(union listed_command) == sizeof(struct event), "a list of these becomes a list of events");

/* A launch for which some drivers compile the kernel, such as the first at a work size. Beyond the flags of a record.
 */
enum { COMMAND_MAY_COMPILE = 1 << 16 };

/* An untimed command whose START and END are those of its whole batch. */
enum { COMMAND_IN_BATCH = 1 << 17 };

/* No end will be recorded for it. It stays in flight until its slot is wanted again. */
enum { COMMAND_ABANDONED = 1 << 18 };

/* A transfer that data_flow.h says may be needless. */
enum { COMMAND_REPEATS = 1 << 19 };

struct gap_state {
    struct gap_side {
        int64_t api, site, scope; /* `api` is -1 if no call is known */
    } after, before;
    int64_t cause, count, idle_ns;
};

enum { RECENT_QUEUES = 16 };

/* The last command that ended on a queue. Its start and end are on the device's clock. */
struct queue_tail {
    int64_t queue, return_ns, start_ns, end_ns;
};

/* The time that the machine has spent suspended: as last noted, and before that. */
struct suspend {
    int64_t total_ns, noted_ns, earlier_ns;
    bool is_harmless; /* the driver's clocks agree all the same */
};

/* Queues past this number share a row for each device. */
enum { MAX_QUEUES = 1024 };

struct queue_state {
    struct queue_totals result;
    int64_t busy_until_ns;
};

struct device_state {
    struct device result;
    struct clock_map clock;
    struct clock_line line;   /* a cache for `clock`, which checkpoints leave out */
    struct interval_set busy; /* on the device's clock */
    int64_t last_times[TIME_COUNT], timed, live_bytes;

    /* See driver_times.h. */
    int64_t doubted_kinds; /* a bit for each kind of command whose times are never taken as plain */
    struct queue_tail tails[RECENT_QUEUES];
    struct suspend suspend;
    bool may_share_times, shares_times;
    command_list undecided; /* each is the last that ended on its queue, and may be the first of a batch */

    /* See idle_attribution.h. */
    command_list ended; /* whose time is yet to be attributed */
    int64_t attributed_until_ns, attributed_busy_ns, next_snapshot;
    int64_t doubted_until_ns, late_kernel_ns; /* of kernels that ran within time that was left unattributed */
    int64_t trusted_ns;                       /* as of the last pass */
    int64_t pass_delay;                       /* how many more commands the next pass waits for */
    int64_t queues[RECENT_QUEUES], queue_ends_ns[RECENT_QUEUES]; /* the last end on recent in-order queues */
    bool started, launched;                                      /* a first command, and a first kernel */
    LIST(struct gap_state) gaps;
    struct queue_state other_queues;
    struct overlap overlap;
    struct turn turn;
    struct what_if replay;
    struct device_waits waits; /* only while stacks are sampled */
};

struct shape_state {
    int64_t builds_seen; /* how many programs had been built by its latest launch */
    struct shape result;
    struct watch watch;
};

struct weighted_sum {
    double sum, weight, peak; /* `peak` is the largest amount per weight */
};

struct batched_launch {
    int32_t shape;
    bool for_watch;
    int64_t duration_ns;
    union {
        int64_t start_ns; /* for the watch */
        int64_t wait_ns;  /* for the statistics */
    };
};

struct operation_stats {
    struct stats time_ns, wait_ns;
    struct anomalies anomalies;
};

/* What every command touches comes first, in as few cache lines as can be. */
struct operation_state {
    int64_t site, site_votes, first_start_ns, last_end_ns, last_shape;
    LIST(struct shape_state) shapes;
    struct weighted_sum work_items_per_second, memory_bytes;
    LIST(struct batched_launch) batch;
    struct operation result;
    struct operation_stats without_batch; /* only through stats_batch.h */
    LIST(int64_t) shape_keys;
    int64_t api;
};
typedef LIST(struct operation_state) operation_state_list;

struct scope_state {
    struct scope result;
    int64_t parent;
    int64_t device_ns, launches, transferred_bytes, allocated_bytes; /* without those of its children */
};

struct site_state {
    struct site result;
    int64_t api;
    bool is_cited; /* by the profile's health, so it is listed even if none of its calls was recorded with it */
};

struct device_reading {
    struct device_snapshot result;
    int64_t busy_ns, unattributed_ns, idle_ns[IDLE_CAUSES]; /* since the session began */
};

struct snapshot_state {
    struct snapshot result;
    int64_t time_ns, cpu_ns;
    int64_t launches_plus_one; /* since the session began; 0 after a checkpoint from before this was kept */
    LIST(struct device_reading) devices;
};

struct module {
    char *path, *build_id, *python_function;
};

/* A piece of a device's idle time, on the host's clock. */
struct heard_idle {
    int64_t device;
    const char *device_name;
    int64_t start_ns, end_ns;
    enum idle_cause cause;
    bool is_before_first; /* of the device's commands that the aggregator knows */
    bool may_be_startup;  /* it is, if those were the first of the run */
};

struct heard_command;

/* Hears of single commands, to draw a timeline. See events.h. */
struct command_listener {
    void (*hear)(void *context, const struct heard_command *command);
    void *context;
    struct aggregator *whole; /* has read the records to their end, and so knows the clocks, and what never ended */
    int64_t shift_ns;         /* is added to a command's instants, which are on the host's clock */
    void (*hear_idle)(void *context, const struct heard_idle *idle); /* optional */
};

struct aggregator {
    /* Its holder may use these. `profile` has only what needs no state: the session, the process, memory and losses. */
    struct profile profile;
    int64_t begin_ns, now_ns;
    bool reads_version1; /* whose writer asked about every command, and did not time itself; checkpoints leave it out */

    /* Functions stand at their number, and all else that has one at its number less one. */
    operation_state_list operations[OPERATION_LISTS];
    LIST(struct device_state) devices;
    LIST(struct queue_state) queues;
    LIST(struct scope_state) scopes;
    LIST(struct site_state) sites;
    LIST(struct module) modules;
    LIST(struct api_row) api;
    LIST(struct snapshot_state) snapshots;
    LIST(struct counted_totals) totals;
    LIST(int64_t) build_hashes;
    command_list slots;
    LIST(union listed_command) events;
    struct call_history calls;
    struct health_state health;
    struct data_flow flow;
    struct host_threads threads;
    struct samples samples;
    int64_t commands, commands_ever, launches, launches_at_growth, shapes, growth_site, build_site, repeat_site;
    int64_t first_build_ns;
    int64_t paused_since_ns, sample_rate, snapshots_seen, snapshot_stride, begin_cpu_ns;
    bool shared_memory, left_unasked;
    bool is_replay;     /* it is a branch of one that has taken all the records already; checkpoints leave it out */
    bool spans_gap;     /* of a window whose middle the capture does not keep; checkpoints leave it out */
    bool knows_overlap; /* false after a checkpoint from before queues, overlap and savings were kept */
    const struct command_listener *listener; /* see events.h; checkpoints leave it out */
};

/* For fields_save() and fields_load(). */
extern const struct layout aggregator_layout;

/* Whether it follows what the host does, which a listener needs only to be told of idle time. */
static inline bool aggregator_follows_host(const struct aggregator *aggregator)
{
    return likely(!aggregator->listener) || aggregator->listener->hear_idle;
}

static inline void aggregator_out_of_memory(struct aggregator *aggregator)
{
    aggregator->profile.losses[LOSS_DETAILS]++;
}
