/* Takes in the rare records: definitions, allocations, modes and snapshots. */
#include "core/account.h"
#include "core/tally.h"
#include "core/text.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_SNAPSHOTS = 1024, MAX_BUILDS = 4096, SETTLING_LAUNCHES = 16 };

static bool is_id(int64_t id, int64_t most)
{
    return id >= 1 && id <= most;
}

static bool define_device(struct tally *tally, const struct record *record)
{
    const int64_t *values = record->fact.values;
    const char *const *texts = record->fact.texts;
    struct device *device = is_id(values[0], MAX_DEVICES) ? list_reach(&tally->profile.devices, values[0] - 1) : NULL;
    struct ledger *ledger = device ? list_reach(&tally->ledgers, values[0] - 1) : NULL;
    if (!ledger || device->name)
        return false;
    list_each(other, &tally->profile.devices)
        device->ordinal +=
            other->name && !text_compare(other->name, texts[0]) && !text_compare(other->platform, texts[1]);
    device->id = values[0] - 1;
    device->accelerator_type = clamp64(values[1], ACCELERATOR_GPU, ACCELERATOR_CUSTOM);
    device->clock.resolution_ns = values[2];
    device->compute_units = values[3];
    device->name = text_copy(texts[0]);
    device->platform = text_copy(texts[1]);
    device->driver = text_copy(texts[2]);
    ledger->swept_ns = tally->begin_ns;
    return true;
}

static bool define_kernel(struct tally *tally, const struct record *record)
{
    const int64_t *values = record->fact.values;
    const struct device *device = list_at(&tally->profile.devices, values[1] - 1);
    struct operation *kernel = device && is_id(values[0], MAX_KERNELS + MAX_DEVICES)
                                   ? list_reach(&tally->profile.kernels, values[0] - 1)
                                   : NULL;
    if (!kernel || kernel->name)
        return false;
    kernel->name = text_copy(record->fact.texts[0]);
    free(kernel->demangled_name);
    kernel->demangled_name = text_demangle(kernel->name);
    kernel->device = values[1] - 1;
    kernel->accelerator_type = device->accelerator_type;
    kernel->metadata = (struct build_facts){
        .build_options = values[2] ? text_copy(record->fact.texts[1]) : NULL,
        .source_hash = values[2] ? text_format("%016" PRIx64, (uint64_t)values[2]) : NULL,
        .work_group_size = values[3],
        .preferred_multiple = values[4],
        .local_memory_bytes = values[5],
        .private_memory_bytes = values[6],
    };
    return true;
}

/* A parent has a lower id than its children, so the scopes form a tree. */
static bool define_scope(struct tally *tally, const struct record *record)
{
    int64_t id = record->fact.values[0], parent = record->fact.values[1], depth = 0;
    if (!is_id(id, 2 * MAX_SCOPES + 2) || parent >= id || parent < TIMER_PARENT)
        return false;
    for (int64_t above = parent; above > 0; depth++) {
        const struct scope *scope = list_at(&tally->profile.scopes, above - 1);
        if (!scope || !scope->name || scope->parent == TIMER_PARENT || depth >= MAX_SCOPE_DEPTH)
            return false;
        above = scope->parent;
    }
    struct scope *scope = list_reach(&tally->profile.scopes, id - 1);
    if (!scope || scope->name)
        return false;
    scope->name = text_copy(record->fact.texts[0]);
    scope->parent = parent;
    return true;
}

static bool define_module(struct tally *tally, const struct record *record)
{
    int64_t id = record->fact.values[0];
    struct module *module = is_id(id, MAX_SITES) ? list_reach(&tally->modules, id - 1) : NULL;
    if (!module || module->path)
        return false;
    module->path = text_copy(record->fact.texts[0]);
    module->build_id = *record->fact.texts[1] ? text_copy(record->fact.texts[1]) : NULL;
    return true;
}

static bool define_site(struct tally *tally, const struct record *record)
{
    const int64_t *values = record->fact.values;
    struct site *site = is_id(values[0], MAX_SITES) ? list_reach(&tally->profile.sites, values[0] - 1) : NULL;
    if (!site || site->frames.count)
        return false;
    uint64_t hash = 0;
    for (int i = 1; i < FACT_VALUES && values[i]; i++) {
        const struct module *module = list_at(&tally->modules, (values[i] >> FRAME_BITS) - 1);
        struct frame *frame = module && module->path ? list_append(&site->frames) : NULL;
        if (!frame)
            break;
        *frame = (struct frame){.module = text_copy(module->path),
                                .build_id = text_copy(module->build_id),
                                .offset = values[i] & ((INT64_C(1) << FRAME_BITS) - 1),
                                .line = UNMEASURED};
        hash = hash_word(hash_text(hash, basename(module->path)), (uint64_t)frame->offset);
        if (!site->location)
            site->location = text_format("%s+0x%" PRIx64, basename(module->path), (uint64_t)frame->offset);
    }
    /* The same in every process of one program, and small enough for JavaScript. */
    site->id = (int64_t)(hash >> 16);
    return site->frames.count;
}

static bool count_memory(struct tally *tally, const struct record *record)
{
    int64_t bytes = record->fact.values[0];
    struct memory *memory = &tally->profile.memory;
    struct device *device = list_at(&tally->profile.devices, record->fact.values[1] - 1);
    struct ledger *ledger = list_at(&tally->ledgers, record->fact.values[1] - 1);
    if (device && ledger) {
        ledger->live_bytes += bytes;
        device->peak_memory_bytes = max64(device->peak_memory_bytes, ledger->live_bytes);
    } else if (record->fact.values[1]) {
        return false;
    } else {
        tally->shared_memory = true;
    }
    memory->live_bytes += bytes;
    memory->live_objects += bytes < 0 ? -1 : 1;
    memory->peak_objects = max64(memory->peak_objects, memory->live_objects);
    if (bytes < 0)
        return true;
    memory->allocations++;
    memory->allocated_bytes += bytes;
    struct scope *scope = list_at(&tally->profile.scopes, record->scope - 1);
    if (scope)
        scope->allocated_bytes += bytes;
    if (memory->live_bytes > memory->peak_bytes && tally->launches >= SETTLING_LAUNCHES) {
        memory->growth_bytes += memory->live_bytes - memory->peak_bytes;
        memory->growth_steps += tally->launches != tally->launches_at_growth;
        memory->growth_site = record->fact.values[2];
        tally->launches_at_growth = tally->launches;
    }
    memory->peak_bytes = max64(memory->peak_bytes, memory->live_bytes);
    return true;
}

static bool probe_clock(struct tally *tally, const struct record *record)
{
    const int64_t *values = record->fact.values;
    struct ledger *ledger = list_at(&tally->ledgers, values[0] - 1);
    if (ledger)
        clock_map_add_probe(&ledger->clock, record->time_ns - values[1], record->time_ns, values[2]);
    return ledger;
}

static bool change_mode(struct tally *tally, const struct record *record)
{
    int64_t time_ns = max64(record->time_ns, tally->paused_since_ns);
    account_mark(tally, time_ns);
    if (tally->paused)
        tally->profile.host.paused_ns += time_ns - tally->paused_since_ns;
    tally->paused_since_ns = time_ns;
    tally->paused = record->fact.values[0];
    tally->sample_rate = record->fact.values[1];
    return true;
}

static bool reset(struct tally *tally, const struct record *record)
{
    tally_reset(tally, record->time_ns);
    return true;
}

static void thin_snapshots(struct tally *tally)
{
    struct snapshot *snapshots = tally->profile.system_snapshots.items;
    size_t kept = tally->profile.system_snapshots.count / 2;
    for (size_t i = 0; i < kept; i++) {
        fields_free(&snapshot_layout, &snapshots[2 * i]);
        snapshots[i] = snapshots[2 * i + 1];
    }
    tally->profile.system_snapshots.count = kept;
    tally->snapshot_stride = 2 * max64(tally->snapshot_stride, 1);
    list_each(ledger, &tally->ledgers)
        ledger->next_snapshot /= 2;
}

/* The newest snapshot always stays, and makes way for the next unless it falls on the stride. */
static bool take_snapshot(struct tally *tally, const struct record *record)
{
    __typeof__(tally->profile.system_snapshots) *snapshots = &tally->profile.system_snapshots;
    if (!tally->profile.session.options.system || record->time_ns < tally->begin_ns)
        return true;
    if (snapshots->count && tally->snapshots_seen % max64(tally->snapshot_stride, 1)) {
        fields_free(&snapshot_layout, &snapshots->items[--snapshots->count]);
        list_each(ledger, &tally->ledgers)
            ledger->next_snapshot = min64(ledger->next_snapshot, (int64_t)snapshots->count);
    } else if (snapshots->count == MAX_SNAPSHOTS) {
        thin_snapshots(tally);
    }
    tally->snapshots_seen++;
    struct snapshot *snapshot = list_append(snapshots);
    if (!snapshot)
        return true;
    *snapshot = (struct snapshot){.time_ns = record->time_ns,
                                  .cpu_ns = record->fact.values[0],
                                  .rss_bytes = record->fact.values[1],
                                  .threads = record->fact.values[2],
                                  .allocated_bytes = tally->profile.memory.live_bytes};
    list_each(ledger, &tally->ledgers) {
        struct device_snapshot *device = list_append(&snapshot->devices);
        if (device)
            *device = (struct device_snapshot){.device = ledger - tally->ledgers.items,
                                               .allocated_bytes = ledger->live_bytes,
                                               .temperature_celsius = NAN,
                                               .power_watts = NAN};
    }
    return true;
}

static double from_thousandths(int64_t value)
{
    return value == UNMEASURED ? NAN : (double)value / 1000;
}

static bool read_sensors(struct tally *tally, const struct record *record)
{
    struct snapshot *snapshot = list_last(&tally->profile.system_snapshots);
    struct device_snapshot *device = snapshot ? list_at(&snapshot->devices, record->fact.values[0] - 1) : NULL;
    if (device) {
        device->temperature_celsius = from_thousandths(record->fact.values[1]);
        device->power_watts = from_thousandths(record->fact.values[2]);
    }
    return true;
}

static bool count_build(struct tally *tally, const struct record *record)
{
    const int64_t *values = record->fact.values;
    struct builds *builds = &tally->profile.builds;
    if (values[1] > builds->time_ns / max64(builds->count, 1))
        builds->site = values[2];
    builds->count++;
    builds->time_ns += values[1];
    list_each(hash, &tally->builds)
        if (*hash == values[0]) {
            builds->repeats++;
            builds->repeat_ns += values[1];
            builds->repeat_site = values[2];
            return true;
        }
    int64_t *hash = tally->builds.count < MAX_BUILDS ? list_append(&tally->builds) : NULL;
    if (hash)
        *hash = values[0];
    return true;
}

static bool count_replayed(struct tally *tally, const struct record *record)
{
    struct operation *kernel = list_at(&tally->profile.kernels, record->fact.values[0] - 1);
    if (kernel)
        kernel->replayed += record->fact.values[1];
    return kernel;
}

bool tally_fact(struct tally *tally, const struct record *record)
{
    static bool (*const handlers[])(struct tally *, const struct record *) = {
        [FACT_DEVICE] = define_device,
        [FACT_KERNEL] = define_kernel,
        [FACT_MEMORY] = count_memory,
        [FACT_TIMER] = probe_clock,
        [FACT_SCOPE] = define_scope,
        [FACT_MODE] = change_mode,
        [FACT_RESET] = reset,
        [FACT_SNAPSHOT] = take_snapshot,
        [FACT_SENSORS] = read_sensors,
        [FACT_MODULE] = define_module,
        [FACT_SITE] = define_site,
        [FACT_BUILD] = count_build,
        [FACT_REPLAYED] = count_replayed,
    };
    size_t kind = record->fact.kind;
    return kind >= LENGTH(handlers) || !handlers[kind] || handlers[kind](tally, record);
}
