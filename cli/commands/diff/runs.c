#include "cli/commands/diff/runs.h"

#include "cli/commands/diff/statistics.h"
#include "cli/common/cli.h"
#include "cli/common/load.h"
#include "cli/common/progress.h"
#include "core/base/text.h"
#include "core/profile/merge.h"

#include <math.h>

static double real_or_nan(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

static double real_or_zero(int64_t value)
{
    return (double)max64(value, 0);
}

static struct named_reading *add(struct runs *runs, enum metric metric, int part, const char *name,
                                 struct reading reading)
{
    return needed(list_add(&runs->readings, {metric, part, text_copy(name), NULL, reading}));
}

static struct reading typical_of(const struct stats *time, size_t run)
{
    return (struct reading){run, typical_ns(time), variance_of_typical(time), fmax((double)time->count, 1)};
}

/* Commands that were not timed are taken to be like those that were. */
static double whole_time_ns(const struct operation *operation)
{
    double ran = real_or_zero(operation->succeeded) + real_or_zero(operation->unsampled);
    return ran == 0 ? 0 : operation->time_ns.count ? ran * stats_mean(&operation->time_ns) : NAN;
}

static void add_build(struct runs *runs, const struct operation *kernel, size_t run)
{
    char *plain = kernel->demangled_name ? NULL : text_demangle(kernel->name);
    const char *options = kernel->metadata.build_options;
    struct build *build = needed(list_append(&runs->builds));
    *build = (struct build){
        .name = plain ? plain : needed(strdup(display_name(kernel))),
        .options = needed(strdup(options ? options : "")),
        .source = hash_text(0, kernel->metadata.source_hash),
        .device = kernel->device,
        .first_time = kernel->first_time,
        .process = runs->processes,
        .launches = {run, real_or_zero(kernel->count), .cost_ns = real_or_zero(kernel->overhead_ns)},
        .total = {run, whole_time_ns(kernel), variance_of_mean(&kernel->time_ns)},
    };
    list_each(shape, &kernel->shapes)
        if (shape->time_ns.samples.count)
            needed(list_add(&build->sizes,
                            {shape->global, shape->local, runs->processes, typical_of(&shape->time_ns, run)}));
}

static void add_scopes(struct runs *runs, enum metric metric, const scope_list *scopes, const char *path, size_t run)
{
    list_each(scope, scopes) {
        char *name = needed(text_format("%s%s%s", path, *path ? "/" : "", scope->name ? scope->name : ""));
        add(runs, metric, 0, name, typical_of(&scope->time_ns, run));
        add_scopes(runs, metric, &scope->children, name, run);
        free(name);
    }
}

static void add_failures(struct runs *runs, const struct profile *profile, size_t run)
{
    each_operation(operation, profile) {
        if (operation->failed <= 0)
            continue;
        const struct error_count *commonest = NULL;
        list_each(error, &operation->errors)
            commonest = !commonest || error->count > commonest->count ? error : commonest;
        char *plain = text_demangle(operation->name);
        struct reading failed = {run, (double)operation->failed};
        add(runs, FAILED_COMMANDS, 0, plain ? plain : display_name(operation), failed)->error =
            commonest ? text_copy(commonest->name) : NULL;
        free(plain);
    }
    list_each(function, &profile->api)
        if (function->errors > 0)
            add(runs, API_ERRORS, 0, function->name, (struct reading){run, (double)function->errors});
    if (!profile->session.finalized && !profile->capture.running)
        add(runs, CRASHES, 0, NULL, (struct reading){run, 1});
}

#define EMPTY(list, layout)                                                                                            \
    do {                                                                                                               \
        list_each(item, list)                                                                                          \
            fields_free(layout, item);                                                                                 \
        list_free(list);                                                                                               \
    } while (0)

struct loading {
    struct runs *runs;
    enum side side;
};

static struct run *run_of(struct runs *runs, enum side side, const char *correlation_id)
{
    list_each(run, &runs->runs)
        if (run->side == side && !text_compare(run->profile.session.correlation_id, correlation_id))
            return run;
    runs->counts[side]++;
    return needed(list_add(&runs->runs, {side, .first_launch_time = INT64_MAX}));
}

/* Kernels are read before the merge, since one rank may build from source what the others load from its cache. */
static void add_process(void *context, struct profile *profile)
{
    const struct loading *loading = context;
    struct runs *runs = loading->runs;
    struct run *run = run_of(runs, loading->side, profile->session.correlation_id);
    size_t index = (size_t)(run - runs->runs.items);
    list_each(kernel, &profile->kernels) {
        add_build(runs, kernel, index);
        run->launches += max64(kernel->count - kernel->failed, 0);
        if (kernel->first_time != UNMEASURED)
            run->first_launch_time = min64(run->first_launch_time, kernel->first_time);
    }
    list_each(binary, &profile->health.binaries)
        needed(list_add(&runs->origins, {hash_text(0, binary->binary_hash), hash_text(0, binary->source_hash),
                                         needed(strdup(binary->options ? binary->options : ""))}));
    add_scopes(runs, SCOPE_TYPICAL, &profile->scopes, "", index);
    add_scopes(runs, TIMER_TYPICAL, &profile->timers, "", index);
    add_failures(runs, profile, index);
    runs->processes++;

    EMPTY(&profile->kernels, &kernel_layout);
    EMPTY(&profile->events, &event_layout);
    EMPTY(&profile->scopes, &scope_layout);
    EMPTY(&profile->sites, &site_layout);
    EMPTY(&profile->health.binaries, &fetched_binary_layout);
    if (!profile_merge(&run->profile, profile))
        fail("out of memory");
}

static const struct device *busiest_device(const struct profile *profile)
{
    const struct device *busiest = NULL;
    list_each(device, &profile->devices)
        busiest = !busiest || device->busy_ns > busiest->busy_ns ? device : busiest;
    return busiest;
}

/* The account of the busiest device. With several processes it is that of the average one. */
static void read_account(const struct profile *profile, const struct device *device, double parts_ns[PARTS])
{
    double mean_ns = 0;
    list_each(process, &profile->processes)
        mean_ns += real_or_zero(process->elapsed_ns) / (double)profile->processes.count;
    bool several = profile->processes.count > 1;
    double share = several ? mean_ns / fmax((double)device->elapsed_ns, 1) : 1;
    for (int cause = 0; cause < IDLE_CAUSES; cause++)
        parts_ns[cause] = share * real_or_nan(device->idle_ns[cause]);
    parts_ns[PART_KERNELS] = share * real_or_nan(min64(device->kernel_ns, device->busy_ns));
    parts_ns[PART_TRANSFERS] = share * real_or_nan(device->busy_ns) - parts_ns[PART_KERNELS];
    parts_ns[PART_OTHER_PROCESSES] = several ? fmax((double)profile->session.elapsed_ns - mean_ns, 0) : 0;
}

/* A sampled or summarized run has no account, but it still says how long its builds took and when launches began. */
static void read_outline(const struct run *run, double parts_ns[PARTS])
{
    const struct profile *profile = &run->profile;
    double processes = fmax((double)profile->processes.count, 1);
    parts_ns[IDLE_PAUSED] = real_or_nan(profile->host.paused_ns) / processes;
    parts_ns[IDLE_CLPROF] = real_or_nan(profile->host.clprof_ns) / processes;
    if (run->first_launch_time == INT64_MAX)
        return;
    parts_ns[IDLE_BUILDING] = real_or_zero(profile->builds.time_ns) / processes;
    parts_ns[IDLE_STARTUP] =
        fmax((double)(run->first_launch_time - profile->session.start_time) - parts_ns[IDLE_BUILDING], 0);
}

static void add_times(struct runs *runs, size_t index)
{
    const struct run *run = &runs->runs.items[index];
    const struct device *device = busiest_device(&run->profile);
    double parts_ns[PARTS];
    for (int part = 0; part < PARTS; part++)
        parts_ns[part] = NAN;
    if (device && runs->have_accounts)
        read_account(&run->profile, device, parts_ns);
    else
        read_outline(run, parts_ns);
    for (int part = 0; part < PARTS; part++)
        add(runs, ACCOUNT, part, NULL, (struct reading){index, parts_ns[part], NAN});

    /* fmax() takes a part that was not measured as 0. */
    double left_out_ns = fmax(parts_ns[IDLE_CLPROF], 0) + fmax(parts_ns[IDLE_PAUSED], 0);
    double whole_ns = fmax((double)run->profile.session.elapsed_ns - left_out_ns, 0);
    double steady_ns = whole_ns - parts_ns[IDLE_STARTUP] - parts_ns[IDLE_BUILDING];
    add(runs, RUN_TIME, WHOLE_RUN, NULL, (struct reading){index, whole_ns, NAN});
    add(runs, RUN_TIME, STEADY_PART, NULL, (struct reading){index, steady_ns < 0 ? 0 : steady_ns, NAN});
}

/* Data that is copied as a buffer or an image is created, with no command. */
static bool is_copy_at_creation(const struct operation *transfer)
{
    return transfer->name && starts_with(transfer->name, "clCreate");
}

/* Release 0.1.0, which did not measure its own time either, saw no copies at creation. */
static bool may_lack_copies_at_creation(const struct profile *profile)
{
    list_each(transfer, &profile->transfers)
        if (is_copy_at_creation(transfer))
            return false;
    return profile->host.clprof_ns == UNMEASURED;
}

static void add_bytes(struct runs *runs, size_t index, bool commands_only)
{
    list_each(transfer, &runs->runs.items[index].profile.transfers) {
        bool moves = transfer->direction > 0 && transfer->direction < DIRECTION_COUNT;
        double cost_ns = fmax(whole_time_ns(transfer), 0) + real_or_zero(transfer->overhead_ns);
        if (moves && !(commands_only && is_copy_at_creation(transfer)))
            add(runs, BYTES_MOVED, (int)transfer->direction, NULL,
                (struct reading){index, real_or_nan(transfer->bytes), .cost_ns = cost_ns});
    }
}

/* The device's work is its launches, or in a program that has none, its transfers. */
static double work_of(const struct run *run, bool base_launches)
{
    double transfers = 0;
    list_each(transfer, &run->profile.transfers)
        transfers += is_copy_at_creation(transfer) ? 0 : real_or_zero(transfer->count - transfer->failed);
    return base_launches || run->launches ? (double)run->launches : transfers;
}

static int by_binary(const void *a, const void *b)
{
    return compare64((int64_t)((const struct origin *)a)->binary, (int64_t)((const struct origin *)b)->binary);
}

/* A kernel from a cached binary gets the source and the options of the build that filled the cache, in whichever run.
 */
static void restore_origins(struct runs *runs)
{
    if (!runs->origins.count)
        return;
    list_sort(&runs->origins, by_binary);
    list_each(build, &runs->builds) {
        const struct origin *origin = bsearch(&(struct origin){build->source}, runs->origins.items, runs->origins.count,
                                              sizeof *origin, by_binary);
        if (!origin)
            continue;
        free(build->options);
        build->options = needed(strdup(origin->options));
        build->source = origin->source;
    }
}

void runs_load(struct runs *runs, char *const paths[SIDES])
{
    for (enum side side = BASE; side < SIDES; side++) {
        struct sources sources = {.may_skip_events = true};
        set_progress_span((struct progress_span){(double)side / SIDES, (double)(side + 1) / SIDES});
        load_each(paths + side, 1, WHOLE_SESSION, &sources, add_process, &(struct loading){runs, side});
        sources_free(&sources);
    }
    restore_origins(runs);
    bool base_launches = false, commands_only = false;
    runs->have_accounts = true;
    list_each(run, &runs->runs) {
        const struct device *device = busiest_device(&run->profile);
        runs->have_accounts &= !device || (device->busy_ns >= 0 && device->idle_ns[IDLE_STARTUP] >= 0);
        commands_only |= may_lack_copies_at_creation(&run->profile);
        base_launches |= run->side == BASE && run->launches;
    }
    list_each(run, &runs->runs) {
        size_t index = (size_t)(run - runs->runs.items);
        add_times(runs, index);
        add_bytes(runs, index, commands_only);
        add(runs, DEVICE_WORK, 0, NULL, (struct reading){index, work_of(run, base_launches)});
        add(runs, PEAK_MEMORY, 0, NULL, (struct reading){index, real_or_nan(run->profile.memory.peak_bytes)});
    }
}

void runs_free(struct runs *runs)
{
    list_each(run, &runs->runs)
        profile_free(&run->profile);
    list_each(reading, &runs->readings) {
        free(reading->name);
        free(reading->error);
    }
    list_each(build, &runs->builds) {
        free(build->name);
        free(build->options);
        list_free(&build->sizes);
    }
    list_each(origin, &runs->origins)
        free(origin->options);
    list_free(&runs->origins);
    list_free(&runs->runs);
    list_free(&runs->readings);
    list_free(&runs->builds);
}
