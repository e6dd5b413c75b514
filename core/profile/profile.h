/*
 * A profile: what the exporters write. docs/profile.md gives each member's meaning. One thread at a time.
 * These are results only. The state that they are worked out from is in core/aggregate.
 */
#pragma once

#include "core/base/status.h"
#include "core/opencl/api.h"
#include "core/opencl/command.h"
#include "core/options/options.h"
#include "core/profile/health.h"
#include "core/profile/stacks.h"
#include "core/stats/stats.h"
#include "core/stats/trend.h"

#define PROFILE_FORMAT "clprof-profile"
enum { PROFILE_VERSION = 1, MAX_IN_FLIGHT = 1000, LISTED_GAPS = 20 };

typedef LIST(char *) text_list;

static inline void text_list_free(text_list *list)
{
    list_each(text, list)
        free(*text);
    list_free(list);
}

struct session_info {
    char *id, *name, *correlation_id;
    int64_t start_time, end_time, elapsed_ns;
    bool finalized;
    int64_t end_reason;
    struct options options;
    pair_list metadata;
};

/* What a fix could remove. docs/diagnosis.md says what each stands for. */
enum flaw {
    FLAW_HOST_CODE,
    FLAW_MAPPED_WORK,
    FLAW_TINY_LAUNCHES,
    FLAW_WAITS,
    FLAW_SMALL_TRANSFERS,
    FLAW_REPEATED_TRANSFERS,
    FLAW_SERIAL_TRANSFERS,
    FLAW_REPEATED_BUILDS,
    FLAW_COMPILING,
    FLAW_CHURN,
    FLAWS
};

#define FLAW_BIT(flaw) (INT64_C(1) << (flaw))

struct process {
    int64_t pid, rank;
    char *host, *session_id;
    text_list command;
    int64_t start_time, clock_origin_ns;
    int64_t elapsed_ns, inside_opencl_ns, waiting_ns, busy_ns, launches;
    int64_t saving_ns[FLAWS];
    bool finalized;
};

enum measure { MEASURE_NONE, MEASURE_BUSY, MEASURE_ELAPSED };

/* Between the processes of a merged profile. */
struct imbalance {
    int64_t measure, slowest, max_ns, mean_ns;
    double share;
};

struct host_time {
    int64_t inside_opencl_ns, outside_opencl_ns, paused_ns, clprof_ns;
};

enum thread_pattern { THREADS_UNKNOWN, THREADS_OVERLAP, THREADS_SHARE_QUEUE, THREADS_TAKE_TURNS };

/* How the threads that give the devices their work get on. See core/account/host_threads.h. */
struct thread_relation {
    int64_t count, pattern, handovers, overlapped, shared_queue;
};

struct queue_totals {
    int64_t id, device, commands, busy_ns;
};

enum accelerator { ACCELERATOR_GPU, ACCELERATOR_CPU, ACCELERATOR_OTHER, ACCELERATOR_CUSTOM };

enum idle_cause {
    IDLE_STARTUP,
    IDLE_BUILDING,
    IDLE_HOST_CODE,
    IDLE_MAPPED,
    IDLE_API,
    IDLE_ROUND_TRIP,
    IDLE_LATENCY,
    IDLE_DEPENDENCIES,
    IDLE_PAUSED,
    IDLE_UNATTRIBUTED,
    IDLE_CLPROF,
    IDLE_CAUSES
};

enum clock_method { CLOCK_UNMAPPED, CLOCK_SHARED, CLOCK_FROM_COMMANDS, CLOCK_FROM_TIMER };

struct clock_info {
    int64_t method, uncertainty_ns, conflicts, resolution_ns;
    double drift_ppm;
};

/* The call on one side of a gap. */
struct edge {
    int64_t site;
    char *call, *scope;
};

/* Time that a device idled while the host ran its own code between two calls. */
struct gap {
    struct edge after, before;
    int64_t cause, count, idle_ns;
};

struct device {
    int64_t id, ordinal; /* `ordinal` tells apart devices of one name */
    char *name, *platform, *driver;
    int64_t backend, accelerator_type, compute_units;
    int64_t elapsed_ns, busy_ns, kernel_ns, peak_memory_bytes, round_trips;
    int64_t transfer_ns, hidden_transfer_ns, host_code_ns;
    int64_t overlap_ns, not_asked, not_waited_for;
    double utilization;
    int64_t idle_ns[IDLE_CAUSES];
    LIST(struct gap) gaps;
    struct clock_info clock;
};

struct sizes {
    int64_t count, values[3];
};

struct shape {
    struct sizes global, local;
    bool pooled;
    int64_t count, estimated_time_ns;
    struct stats time_ns;
    struct trend trend;
    struct history history;
};

struct error_count {
    int64_t code, count;
    char *name;
};

struct kernel_metadata {
    char *build_options, *source_hash;
    int64_t work_group_size, preferred_multiple, local_memory_bytes, private_memory_bytes, simd_width;
};

struct mean_and_peak {
    double mean, peak;
    double weight; /* what the mean is taken over */
};

/* A row of `kernels`, `transfers` or `other_commands`. */
struct operation {
    char *name;
    int64_t count, succeeded, unfinished, untimed, overhead_ns, kind, direction, device, failed, unsampled;
    int64_t site, first_time, last_time, estimated_total_ns, span_ns;
    double success_rate;
    LIST(struct error_count) errors;
    struct stats time_ns, wait_ns;

    /* All but kernels: those of the untimed that gave the device nothing to do. */
    int64_t timed_on_host;

    /* Transfers */
    int64_t bytes, timed_bytes, small_count, small_cost_ns, exposed_ns, repeated_bytes, returned_bytes;
    double bytes_per_second;
    bool zero_copy;

    /* Kernels */
    char *demangled_name;
    int64_t accelerator_type, backend, estimated_time_ns, compile_ns, replayed, memory_required_bytes;
    struct kernel_metadata metadata;
    struct mean_and_peak work_items_per_second, memory_bytes;
    LIST(struct shape) shapes;
    struct trend trend;
    struct anomalies anomalies;
    text_list bottlenecks, recommendations;
};
typedef LIST(struct operation) operation_list;

struct api_row {
    char *name;
    int64_t count, errors, estimated_total_ns;
    struct stats time_ns;
};

struct memory {
    int64_t allocations, allocated_bytes, peak_bytes, live_bytes, live_objects, peak_objects;
    int64_t growth_bytes, growth_steps, growth_site; /* of the peak, after the first launches */
};

struct builds {
    int64_t count, time_ns, repeats, repeat_ns, site, repeat_site;
};

struct scope;
typedef LIST(struct scope) scope_list;

struct scope {
    char *name;
    int64_t count, estimated_total_ns, self_ns, device_ns, launches, transferred_bytes, allocated_bytes;
    struct stats time_ns;
    scope_list children;
};

struct device_snapshot {
    int64_t device, allocated_bytes;
    double utilization, temperature_celsius, power_watts;
    char *idle_cause; /* one of idle_cause_names, or NULL */
};

struct snapshot {
    int64_t time_ns, rss_bytes, threads, allocated_bytes, launches;
    double cpu_percent;
    LIST(struct device_snapshot) devices;
};

/* A frame of Python has no module or offset. */
struct frame {
    char *module, *build_id, *function, *file;
    int64_t offset, line;
    bool is_own; /* of Python, and the user's own */
};

struct site {
    int64_t id;
    char *location, *call;
    int64_t count, host_ns, device_ns;
    LIST(struct frame) frames;
};

struct evidence {
    char *name;
    double value;
};

struct finding {
    char *id, *message, *recommendation, *place;
    int64_t estimated_saving_ns, site;
    int64_t rank_ns; /* the saving, or for a finding about time that has none, a guess that only orders the list */
    LIST(struct evidence) evidence;
    text_list details;
};

enum bound { BOUND_UNKNOWN, BOUND_HOST, BOUND_TRANSFER, BOUND_LAUNCH, BOUND_COMPILE, BOUND_KERNEL };

struct verdict {
    int64_t bound, kernel_gain_ns;
    char *message;
};

enum outcome { OUTCOME_UNFINISHED, OUTCOME_SUCCEEDED, OUTCOME_UNTIMED, OUTCOME_FAILED, OUTCOME_UNSAMPLED };

/* Besides the kinds of command, `events` holds the program's own. */
enum { KIND_USER = KIND_COUNT };

struct event {
    char *name;
    int64_t kind, status, error, pid, device, queue, thread, call_ns, return_ns, times[TIME_COUNT], bytes;
    struct sizes global, local;
    /* Processes on different hosts may have one pid, so merging notes this. It is in no file, and 0 if not known. */
    int64_t process_start_time;
};
typedef LIST(struct event) event_list;

struct blocked_call {
    char *name, *kernel;
    int64_t pid, thread, since_ns, blocked_ns;
};

/* A stretch of a process's run whose records the capture does not keep. It may begin before a window does. */
struct timeline_gap {
    int64_t pid, start_ns, end_ns;
};

struct capture_info {
    int64_t timeline_end_ns, timeline_end;
    LIST(struct timeline_gap) timeline_gaps;
    int64_t run_start_time; /* if the profile is of a window; else UNMEASURED */
    bool running, incomplete;
};

struct profile {
    struct session_info session;
    LIST(struct process) processes;
    struct imbalance imbalance;
    struct verdict verdict;
    LIST(struct finding) findings;
    struct host_time host;
    struct thread_relation threads;
    LIST(struct device) devices;
    LIST(struct queue_totals) queues;
    operation_list kernels, transfers, other_commands;
    LIST(struct api_row) api;
    struct memory memory;
    struct builds builds;
    struct health health;
    scope_list scopes, timers;
    LIST(struct site) sites;
    struct stacks stacks;
    LIST(struct snapshot) system_snapshots;
    struct capture_info capture;
    int64_t losses[LOSS_COUNT];
    LIST(struct blocked_call) blocked_calls;
    event_list in_flight, events;
    int64_t events_omitted;
};

extern const struct layout profile_layout, session_layout, process_layout, sizes_layout, event_layout, evidence_layout,
    scope_layout, kernel_layout, site_layout, frame_layout, snapshot_layout, finding_layout, verdict_layout, gap_layout,
    api_layout, device_layout, transfer_layout, other_layout, mean_and_peak_layout, shape_layout, error_layout,
    kernel_metadata_layout, memory_layout, builds_layout, blocked_layout, threads_layout;

extern const struct layout timeline_gap_layout;

extern const char *const idle_cause_names[IDLE_CAUSES], *const direction_names[DIRECTION_COUNT];
extern const char *const kind_names[KIND_COUNT + 1], *const outcome_names[OUTCOME_UNSAMPLED + 1];
extern const char *const loss_names[LOSS_COUNT], *const bound_names[BOUND_KERNEL + 1];
extern const char *const end_reason_names[END_COMPLETE + 1];

/* The three lists of operations, by index from 0 to OPERATION_LISTS - 1. */
enum { OPERATION_LISTS = 3 };
static inline operation_list *profile_operations(const struct profile *profile, int64_t kind)
{
    const operation_list *list = kind == KIND_KERNEL     ? &profile->kernels
                                 : kind == KIND_TRANSFER ? &profile->transfers
                                                         : &profile->other_commands;
    return (operation_list *)list;
}

#define each_operation(operation, profile)                                                                             \
    for (int operation##_kind = 0; operation##_kind < OPERATION_LISTS; operation##_kind++)                             \
        list_each(operation, profile_operations(profile, operation##_kind))

/* Of an operation, a scope or an API function: the measured total, or when sampling the estimated one. */
#define total_ns_of(row) ((row)->estimated_total_ns != UNMEASURED ? (row)->estimated_total_ns : (row)->time_ns.total)

static inline const char *display_name(const struct operation *operation)
{
    return operation->demangled_name ? operation->demangled_name : operation->name ? operation->name : "?";
}

static inline int64_t sizes_product(const struct sizes *sizes)
{
    int64_t product = sizes->count > 0;
    for (int64_t i = 0; i < sizes->count && i < 3; i++)
        product *= sizes->values[i];
    return product;
}

const struct device *profile_device(const struct profile *profile, int64_t id);
const struct site *profile_site(const struct profile *profile, int64_t id);

/* NULL for a single process. */
static inline const struct process *profile_slowest_process(const struct profile *profile)
{
    return list_at(&profile->processes, profile->imbalance.slowest);
}

/*
 * How long the processes would take without a flaw, or with FLAWS how long they took. Those that run side by side last
 * as long as the slowest, and such groups that follow one another add up. UNMEASURED unless it is known of each.
 */
int64_t profile_run_ns(const struct profile *profile, enum flaw without);

/* Computes the rates, shares and estimates that follow from other members, and puts every list in its order. */
void profile_derive(struct profile *profile);

void profile_free(struct profile *profile);
