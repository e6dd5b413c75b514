/* Takes in the rare records: definitions, allocations, modes and snapshots. */
#include "core/aggregate/idle/host_history.h"
#include "core/aggregate/parts.h"
#include "core/aggregate/state/driver_times.h"
#include "core/base/text.h"
#include "core/format/file_layout.h"
#include "core/profile/site.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_SNAPSHOTS = 1024, BUILD_BATCH = 4096, MAX_BUILDS = 64 * BUILD_BATCH, SETTLING_LAUNCHES = 16 };

static bool is_id(int64_t id, int64_t most)
{
    return id >= 1 && id <= most;
}

static bool define_device(struct aggregator *aggregator, const struct record *record)
{
    const struct device_fact *fact = &record->fact.device;
    struct device_state *state = is_id(fact->id, MAX_DEVICES) ? list_reach(&aggregator->devices, fact->id - 1) : NULL;
    if (!state || state->result.name)
        return false;
    struct device *device = &state->result;
    list_each(other, &aggregator->devices)
        device->ordinal += other->result.name && !text_compare(other->result.name, fact->name) &&
                           !text_compare(other->result.platform, fact->platform);
    device->id = fact->id - 1;
    device->accelerator_type = clamp64(fact->type, ACCELERATOR_GPU, ACCELERATOR_CUSTOM);
    device->clock.resolution_ns = fact->resolution_ns;
    device->compute_units = fact->compute_units;
    device->name = text_copy(fact->name);
    device->platform = text_copy(fact->platform);
    device->driver = text_copy(fact->driver);
    state->attributed_until_ns = aggregator->begin_ns;
    driver_times_start(state);
    return true;
}

static bool define_kernel(struct aggregator *aggregator, const struct record *record)
{
    const struct kernel_fact *fact = &record->fact.kernel;
    const struct device_state *device = list_at(&aggregator->devices, fact->device - 1);
    /* Beside the names there are their other builds, a pool of builds for each, and a pool of names per device. */
    bool valid = device && is_id(fact->id, 3 * MAX_KERNELS + MAX_DEVICES);
    struct operation_state *state = valid ? list_reach(&aggregator->operations[KIND_KERNEL], fact->id - 1) : NULL;
    if (!state || state->result.name)
        return false;
    struct operation *kernel = &state->result;
    kernel->name = text_copy(fact->name);
    free(kernel->demangled_name);
    kernel->demangled_name = text_demangle(kernel->name);
    kernel->device = fact->device - 1;
    kernel->accelerator_type = device->result.accelerator_type;
    const char *options = fact->build_options;
    kernel->metadata = (struct kernel_metadata){
        .build_options = fact->source_hash || (options && *options) ? text_copy(options) : NULL,
        .source_hash = fact->source_hash ? text_format("%016" PRIx64, (uint64_t)fact->source_hash) : NULL,
        .work_group_size = fact->work_group_size,
        .preferred_multiple = fact->preferred_multiple,
        .local_memory_bytes = fact->local_memory_bytes,
        .private_memory_bytes = fact->private_memory_bytes,
        .simd_width = fact->simd_width,
    };
    return true;
}

/* A parent has a lower id than its children, so the scopes form a tree. */
static bool define_scope(struct aggregator *aggregator, const struct record *record)
{
    const struct scope_fact *fact = &record->fact.scope;
    int64_t id = fact->id, parent = fact->parent, depth = 0;
    if (!is_id(id, 2 * MAX_SCOPES + 2) || parent >= id || parent < TIMER_PARENT)
        return false;
    for (int64_t above = parent; above > 0; depth++) {
        const struct scope_state *scope = list_at(&aggregator->scopes, above - 1);
        if (!scope || !scope->result.name || scope->parent == TIMER_PARENT || depth >= MAX_SCOPE_DEPTH)
            return false;
        above = scope->parent;
    }
    struct scope_state *scope = list_reach(&aggregator->scopes, id - 1);
    if (!scope || scope->result.name)
        return false;
    scope->result.name = text_copy(fact->name);
    scope->parent = parent;
    return true;
}

static bool define_module(struct aggregator *aggregator, const struct record *record)
{
    const struct module_fact *fact = &record->fact.module;
    int64_t id = fact->id;
    struct module *module = is_id(id, MAX_SITES) ? list_reach(&aggregator->modules, id - 1) : NULL;
    if (!module || module->path)
        return false;
    module->path = text_copy(fact->path);
    module->build_id = *fact->build_id ? text_copy(fact->build_id) : NULL;
    module->python_function = *fact->python_function ? text_copy(fact->python_function) : NULL;
    return true;
}

/* A site's id goes by file name. Only a module that has the file name of an earlier one adds what sets it apart. */
static uint64_t hash_module(const struct aggregator *aggregator, uint64_t hash, const struct module *module)
{
    const char *name = basename(module->path);
    if (module->python_function)
        return hash_text(hash_text(hash, module->path), module->python_function);
    for (const struct module *earlier = aggregator->modules.items; earlier < module; earlier++)
        if (earlier->path && !strcmp(basename(earlier->path), name))
            return hash_text(hash_text(hash, module->path), module->build_id);
    return hash_text(hash, name);
}

static struct frame make_frame(const struct module *module, int64_t offset, bool is_own)
{
    if (!module->python_function)
        return (struct frame){text_copy(module->path), text_copy(module->build_id), .offset = offset,
                              .line = UNMEASURED};
    return (struct frame){.function = text_copy(module->python_function),
                          .file = text_copy(module->path),
                          .offset = UNMEASURED,
                          .line = offset ? offset : UNMEASURED,
                          .is_own = is_own};
}

static bool define_site(struct aggregator *aggregator, const struct record *record)
{
    const struct site_fact *fact = &record->fact.site;
    struct site_state *state = is_id(fact->id, MAX_SITES) ? list_reach(&aggregator->sites, fact->id - 1) : NULL;
    if (!state || state->result.frames.count)
        return false;
    struct site *site = &state->result;
    uint64_t hash = 0;
    for (int i = 0; i < SITE_FRAMES && fact->frames[i]; i++) {
        const struct module *module = list_at(&aggregator->modules, (fact->frames[i] >> FRAME_BITS) - 1);
        struct frame *frame = module && module->path ? list_append(&site->frames) : NULL;
        if (!frame)
            break;
        int64_t offset = fact->frames[i] & ((INT64_C(1) << FRAME_BITS) - 1);
        *frame = make_frame(module, offset, fact->own_frames >> i & 1);
        hash = hash_word(hash_module(aggregator, hash, module), (uint64_t)offset);
    }
    const struct frame *shown = site_python_frame(site);
    shown = shown ? shown : list_at(&site->frames, 0);
    site->location = shown ? frame_describe(shown) : NULL;
    /* The same in every process of one program, and small enough for JavaScript. */
    site->id = (int64_t)(hash >> 16);
    return site->frames.count;
}

static bool count_memory(struct aggregator *aggregator, const struct record *record)
{
    const struct memory_fact *fact = &record->fact.memory;
    int64_t bytes = fact->bytes;
    struct memory *memory = &aggregator->profile.memory;
    struct device_state *device = list_at(&aggregator->devices, fact->device - 1);
    /* The record of an allocation may have been lost, and that of its release not. */
    if (device) {
        device->live_bytes = max64(device->live_bytes + bytes, 0);
        device->result.peak_memory_bytes = max64(device->result.peak_memory_bytes, device->live_bytes);
    } else if (fact->device) {
        return false;
    } else {
        aggregator->shared_memory = true;
    }
    memory->live_bytes = max64(memory->live_bytes + bytes, 0);
    memory->live_objects = max64(memory->live_objects + (bytes < 0 ? -1 : 1), 0);
    memory->peak_objects = max64(memory->peak_objects, memory->live_objects);
    if (bytes < 0)
        return true;
    memory->allocations++;
    memory->allocated_bytes += bytes;
    struct scope_state *scope = list_at(&aggregator->scopes, record->scope - 1);
    if (scope)
        scope->allocated_bytes += bytes;
    if (memory->live_bytes > memory->peak_bytes && aggregator->launches >= SETTLING_LAUNCHES) {
        memory->growth_bytes += memory->live_bytes - memory->peak_bytes;
        memory->growth_steps += aggregator->launches != aggregator->launches_at_growth;
        aggregator->growth_site = fact->site;
        aggregator->launches_at_growth = aggregator->launches;
    }
    memory->peak_bytes = max64(memory->peak_bytes, memory->live_bytes);
    return true;
}

static bool probe_clock(struct aggregator *aggregator, const struct record *record)
{
    const struct timer_fact *fact = &record->fact.timer;
    struct device_state *device = list_at(&aggregator->devices, fact->device - 1);
    if (device)
        clock_map_add_probe(&device->clock, record->time_ns - fact->call_ns, record->time_ns, fact->device_ns);
    return device;
}

static bool note_suspend(struct aggregator *aggregator, const struct record *record)
{
    const struct suspended_fact *fact = &record->fact.suspended;
    struct device_state *device = list_at(&aggregator->devices, fact->device - 1);
    if (device)
        driver_times_note_suspend(device, record->time_ns, clamp64(fact->total_ns, 0, TIME_LIMIT_NS));
    return device;
}

static bool count_own_time(struct aggregator *aggregator, const struct record *record)
{
    int64_t start_ns = record->time_ns - clamp64(record->fact.own_time.duration_ns, 0, TIME_LIMIT_NS);
    struct own_span span = {max64(start_ns, aggregator->begin_ns), record->time_ns, record->thread};
    if (span.end_ns > span.start_ns && !aggregator->calls.paused && aggregator_follows_host(aggregator))
        host_history_add_own_work(aggregator, span);
    return true;
}

static bool change_mode(struct aggregator *aggregator, const struct record *record)
{
    const struct mode_fact *fact = &record->fact.mode;
    int64_t time_ns = max64(record->time_ns, aggregator->paused_since_ns);
    host_history_mark(aggregator, time_ns);
    if (aggregator->calls.paused)
        aggregator->profile.host.paused_ns += time_ns - aggregator->paused_since_ns;
    aggregator->paused_since_ns = time_ns;
    aggregator->calls.paused = fact->paused;
    aggregator->sample_rate = fact->sample_rate;
    return true;
}

static void thin_snapshots(struct aggregator *aggregator)
{
    struct snapshot_state *snapshots = aggregator->snapshots.items;
    size_t kept = aggregator->snapshots.count / 2;
    for (size_t i = 0; i < kept; i++) {
        list_free(&snapshots[2 * i].devices);
        snapshots[i] = snapshots[2 * i + 1];
    }
    aggregator->snapshots.count = kept;
    aggregator->snapshot_stride = 2 * max64(aggregator->snapshot_stride, 1);
    list_each(device, &aggregator->devices)
        device->next_snapshot /= 2;
}

/* The newest snapshot always stays, and makes way for the next unless it falls on the stride. */
static bool take_snapshot(struct aggregator *aggregator, const struct record *record)
{
    const struct snapshot_fact *fact = &record->fact.snapshot;
    __typeof__(aggregator->snapshots) *snapshots = &aggregator->snapshots;
    if (!aggregator->profile.session.options.system || record->time_ns < aggregator->begin_ns)
        return true;
    if (snapshots->count && aggregator->snapshots_seen % max64(aggregator->snapshot_stride, 1)) {
        free(snapshots->items[--snapshots->count].devices.items);
        list_each(device, &aggregator->devices)
            device->next_snapshot = min64(device->next_snapshot, (int64_t)snapshots->count);
    } else if (snapshots->count == MAX_SNAPSHOTS) {
        thin_snapshots(aggregator);
    }
    aggregator->snapshots_seen++;
    struct snapshot_state *snapshot = list_append(snapshots);
    if (!snapshot)
        return true;
    *snapshot = (struct snapshot_state){
        .time_ns = record->time_ns, .cpu_ns = fact->cpu_ns, .launches_plus_one = aggregator->launches + 1};
    snapshot->result = (struct snapshot){.rss_bytes = fact->resident_bytes,
                                         .threads = fact->threads,
                                         .allocated_bytes = aggregator->profile.memory.live_bytes};
    list_each(device, &aggregator->devices) {
        struct device_reading *reading = list_append(&snapshot->devices);
        if (reading)
            reading->result =
                (struct device_snapshot){device - aggregator->devices.items, device->live_bytes, NAN, NAN, NAN};
    }
    return true;
}

static double from_thousandths(int64_t value)
{
    return value == UNMEASURED ? NAN : (double)value / 1000;
}

static bool read_sensors(struct aggregator *aggregator, const struct record *record)
{
    const struct sensors_fact *fact = &record->fact.sensors;
    struct snapshot_state *snapshot = list_last(&aggregator->snapshots);
    struct device_reading *device = snapshot ? list_at(&snapshot->devices, fact->device - 1) : NULL;
    if (device) {
        device->result.temperature_celsius = from_thousandths(fact->millidegrees_celsius);
        device->result.power_watts = from_thousandths(fact->milliwatts);
    }
    return true;
}

/* The list is sorted, but for its last batch. */
static bool was_built(const struct aggregator *aggregator, int64_t hash)
{
    size_t count = aggregator->build_hashes.count, sorted = count ? (count - 1) / BUILD_BATCH * BUILD_BATCH : 0;
    for (size_t i = sorted; i < count; i++)
        if (aggregator->build_hashes.items[i] == hash)
            return true;
    return sorted && bsearch(&hash, aggregator->build_hashes.items, sorted, sizeof hash, compare_values);
}

/* A full list gives up a random half, so that the repeats of new builds are still seen. */
static void remember_build(struct aggregator *aggregator, int64_t hash)
{
    if (aggregator->build_hashes.count % BUILD_BATCH == 0)
        list_sort(&aggregator->build_hashes, compare_values);
    if (aggregator->build_hashes.count >= MAX_BUILDS) {
        size_t kept = 0;
        list_each(old, &aggregator->build_hashes)
            if (hash_word((uint64_t)hash, (uint64_t)*old) & 1)
                aggregator->build_hashes.items[kept++] = *old;
        aggregator->build_hashes.count = kept;
    }
    int64_t *added = list_push(&aggregator->build_hashes);
    if (added)
        *added = hash;
}

static bool count_build(struct aggregator *aggregator, const struct record *record)
{
    const struct build_fact *fact = &record->fact.build;
    struct builds *builds = &aggregator->profile.builds;
    if (fact->duration_ns > builds->time_ns / max64(builds->count, 1))
        aggregator->build_site = fact->site;
    if (!builds->count++)
        aggregator->first_build_ns = fact->duration_ns;
    builds->time_ns += fact->duration_ns;
    if (was_built(aggregator, fact->hash)) {
        builds->repeats++;
        builds->repeat_ns += fact->duration_ns;
        aggregator->repeat_site = fact->site;
        call_history_blame(&aggregator->calls, ROLE_BUILDS, FLAW_BIT(FLAW_REPEATED_BUILDS));
    } else {
        remember_build(aggregator, fact->hash);
    }
    return true;
}

static bool count_replayed(struct aggregator *aggregator, const struct record *record)
{
    const struct replayed_fact *fact = &record->fact.replayed;
    struct operation_state *kernel = list_at(&aggregator->operations[KIND_KERNEL], fact->kernel - 1);
    if (kernel)
        kernel->result.replayed += fact->launches;
    return kernel;
}

/* A call that has not returned has no record, yet its time was spent inside OpenCL. */
static bool count_open_call(struct aggregator *aggregator, const struct record *record)
{
    const struct open_call_fact *fact = &record->fact.open_call;
    int64_t api = (fact->call & ((1 << OPEN_CALL_BITS) - 1)) - 1;
    int64_t since_ns = (int64_t)((uint64_t)fact->call >> OPEN_CALL_BITS);
    int64_t blocked_ns = max64(record->time_ns - since_ns, 0);
    struct blocked_call *call =
        api_name(api) && aggregator->profile.processes.count ? list_append(&aggregator->profile.blocked_calls) : NULL;
    if (!call)
        return true;
    const struct operation_state *kernel = list_at(&aggregator->operations[KIND_KERNEL], fact->kernel - 1);
    *call = (struct blocked_call){.name = text_copy(api_name(api)),
                                  .kernel = kernel ? text_copy(kernel->result.name) : NULL,
                                  .pid = aggregator->profile.processes.items[0].pid,
                                  .thread = fact->thread,
                                  .since_ns = since_ns ? since_ns - aggregator->begin_ns : UNMEASURED,
                                  .blocked_ns = since_ns ? blocked_ns : UNMEASURED};
    if (since_ns && aggregator_follows_host(aggregator))
        host_history_add_call(aggregator,
                              &(struct timed_call){record->time_ns,
                                                   clamp64(record->time_ns - aggregator->begin_ns, 0, blocked_ns),
                                                   {(int32_t)api + 1}});
    return true;
}

/* The questions themselves are counted in the totals. */
static bool count_polling(struct aggregator *aggregator, const struct record *record)
{
    int64_t duration_ns = min64(record->fact.polling.duration_ns, record->time_ns - aggregator->begin_ns);
    if (duration_ns > 0 && aggregator->profile.session.options.detailed && aggregator_follows_host(aggregator))
        host_history_add_call(aggregator,
                              &(struct timed_call){record->time_ns,
                                                   duration_ns,
                                                   {API_clGetEventInfo + 1, .scope = (int32_t)record->scope},
                                                   .blocks = true});
    return true;
}

static bool take_sampling_fact(struct aggregator *aggregator, const struct record *record)
{
    host_history_add_sampling_fact(aggregator, &record->fact);
    return true;
}

static void take_health_fact(struct aggregator *aggregator, const struct record *record)
{
    struct site_state *site = list_at(&aggregator->sites, health_site_of(&record->fact) - 1);
    bool is_placed = site && site->result.location;
    if (is_placed && record->fact.kind != FACT_BUILD)
        site->is_cited = true;
    health_take_fact(&aggregator->health, &record->fact, is_placed ? site->result.id : UNMEASURED,
                     aggregator->commands);
}

bool aggregator_take_fact(struct aggregator *aggregator, const struct record *record)
{
    static bool (*const handlers[])(struct aggregator *, const struct record *) = {
        [FACT_DEVICE] = define_device,
        [FACT_KERNEL] = define_kernel,
        [FACT_MEMORY] = count_memory,
        [FACT_TIMER] = probe_clock,
        [FACT_SCOPE] = define_scope,
        [FACT_MODE] = change_mode,
        [FACT_SNAPSHOT] = take_snapshot,
        [FACT_SENSORS] = read_sensors,
        [FACT_MODULE] = define_module,
        [FACT_SITE] = define_site,
        [FACT_BUILD] = count_build,
        [FACT_REPLAYED] = count_replayed,
        [FACT_TOTALS] = aggregator_take_totals,
        [FACT_OPEN_CALL] = count_open_call,
        [FACT_OWN_TIME] = count_own_time,
        [FACT_SUSPENDED] = note_suspend,
        [FACT_UPLOAD] = aggregator_take_upload,
        [FACT_POLLING] = count_polling,
        [FACT_SAMPLING] = take_sampling_fact,
        [FACT_HOST_FRAME] = take_sampling_fact,
        [FACT_HOST_STACK] = take_sampling_fact,
        [FACT_HOST_THREAD] = take_sampling_fact,
        [FACT_SAMPLE] = take_sampling_fact,
    };
    take_health_fact(aggregator, record);
    size_t kind = record->fact.kind;
    return kind >= LENGTH(handlers) || !handlers[kind] || handlers[kind](aggregator, record);
}

void aggregator_replay_fact(struct aggregator *aggregator, const struct record *record)
{
    /* A replay has what these say already. A definition needs no entry, since it is refused the second time. */
    static const bool is_known[FACT_KINDS] = {
        [FACT_TIMER] = true, [FACT_DEVICE_REQUEST] = true, [FACT_OFFER] = true, [FACT_DRIVER] = true};
    if ((size_t)record->fact.kind < FACT_KINDS && !is_known[record->fact.kind])
        aggregator_take_fact(aggregator, record);
}
