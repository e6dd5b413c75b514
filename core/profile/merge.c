#include "core/profile/merge.h"

#include "core/base/hash_map.h"
#include "core/base/order.h"
#include "core/base/text.h"
#include "core/format/facts.h"

#include <math.h>

/* A hash of the members that identify a row. 0 if it has none. */
static uint64_t key_of(const struct layout *layout, const void *row)
{
    uint64_t key = 0;
    each_field(field, layout) {
        const void *member = field_in(field, row);
        if (field->merge != MERGE_KEY)
            continue;
        if (field->type == FIELD_TEXT)
            key = hash_text(key, *(char *const *)member) | 1;
        else if (field->type == FIELD_OBJECT)
            key = hash_word(key, key_of(field->layout, member)) | 1;
        else
            key = hash_bytes(key, member, field_bytes(field)) | 1;
    }
    return key;
}

static void merge_number(enum merge_rule rule, int64_t *into, int64_t from)
{
    bool known = *into != UNMEASURED && from != UNMEASURED;
    if (rule == MERGE_SUM)
        *into = known ? *into + from : UNMEASURED;
    else if (rule == MERGE_MIN && known)
        *into = min64(*into, from);
    else if (rule == MERGE_MAX || (rule == MERGE_MIN && !known))
        *into = max64(*into, from);
}

static void merge_mean(struct mean_and_peak *into, const struct mean_and_peak *from)
{
    if (!(from->weight > 0))
        return;
    if (into->weight > 0) {
        into->mean += (from->mean - into->mean) * from->weight / (into->weight + from->weight);
        into->peak = from->peak > into->peak ? from->peak : into->peak;
        into->weight += from->weight;
    } else {
        *into = *from;
    }
}

static bool merge_object(const struct layout *layout, void *into, void *from);

/* Merges `row` into the row at `*position`, or if that is -1, moves it to the end of the list and notes where. */
static bool merge_row(const struct layout *layout, struct list *into, int64_t *position, char *row)
{
    if (*position >= 0)
        return merge_object(layout, into->items + (size_t)*position * layout->size, row);
    *position = (int64_t)into->count;
    char *added = list_room(into, layout->size);
    if (added) {
        memcpy(added, row, layout->size);
        memset(row, 0, layout->size);
    }
    return added;
}

static bool merge_list(const struct layout *layout, struct list *into, struct list *from)
{
    bool keyed = from->count && key_of(layout, from->items), whole = true;
    struct hash_map positions = {0};
    for (size_t i = 0; keyed && whole && i < into->count; i++) {
        int64_t *position = hash_map_at(&positions, key_of(layout, into->items + i * layout->size));
        whole = position;
        if (position)
            *position = (int64_t)i;
    }
    for (size_t i = 0; whole && i < from->count; i++) {
        char *row = from->items + i * layout->size;
        int64_t none = -1, *position = keyed ? hash_map_at(&positions, key_of(layout, row)) : &none;
        whole = position && merge_row(layout, into, position, row);
    }
    hash_map_free(&positions);
    return whole;
}

static bool merge_object(const struct layout *layout, void *into, void *from)
{
    bool whole = true;
    if (layout == &stats_layout) {
        stats_merge(into, from);
        return true;
    }
    if (layout == &mean_and_peak_layout) {
        merge_mean(into, from);
        return true;
    }
    each_field(field, layout) {
        void *kept = field_in(field, into), *added = field_in(field, from);
        if (field->type == FIELD_OBJECT) {
            whole &= merge_object(field->layout, kept, added);
        } else if (field->type == FIELD_LIST) {
            whole &= field->merge != MERGE_SUM || merge_list(field->layout, kept, added);
        } else if (field->type == FIELD_BOOL) {
            if (field->merge == MERGE_MIN || field->merge == MERGE_MAX)
                *(bool *)kept = *(bool *)kept + *(bool *)added > (field->merge == MERGE_MIN);
        } else if (field->type != FIELD_TEXT && field->type != FIELD_REAL && field->type != FIELD_SMALL) {
            for (size_t i = 0; i < field_bytes(field) / sizeof(int64_t); i++)
                merge_number(field->merge, (int64_t *)kept + i, ((int64_t *)added)[i]);
        }
    }
    return whole;
}

/* Devices of one name and place in their process count as one, so that the kernels of all ranks share their rows. */
static int64_t merged_device_id(const struct profile *into, const struct device *device, int64_t *unused_id)
{
    list_each(other, &into->devices)
        if (!text_compare(other->name, device->name) && !text_compare(other->platform, device->platform) &&
            other->ordinal == device->ordinal)
            return other->id;
    return (*unused_id)++;
}

static void renumber_devices(const struct profile *into, struct profile *from)
{
    int64_t ids[MAX_DEVICES] = {0}, unused_id = 0;
    list_each(device, &into->devices)
        unused_id = max64(unused_id, device->id + 1);
    list_each(device, &from->devices)
        device->id = ids[(uint64_t)device->id % MAX_DEVICES] = merged_device_id(into, device, &unused_id);
    each_operation(operation, from)
        operation->device = ids[(uint64_t)operation->device % MAX_DEVICES];
    list_each(queue, &from->queues)
        queue->device = ids[(uint64_t)queue->device % MAX_DEVICES];
    event_list *lists[] = {&from->events, &from->in_flight};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_each(event, lists[i])
            event->device = event->device == UNMEASURED ? UNMEASURED : ids[(uint64_t)event->device % MAX_DEVICES];
}

static void shift(int64_t *instant_ns, int64_t by_ns)
{
    *instant_ns += *instant_ns == UNMEASURED ? 0 : by_ns;
}

/* Counts every instant from an earlier start. Hosts line up by UTC. */
static void start_earlier(struct profile *profile, int64_t start_time)
{
    int64_t by_ns = profile->session.start_time - start_time;
    if (!by_ns)
        return;
    event_list *lists[] = {&profile->events, &profile->in_flight};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_each(event, lists[i]) {
            shift(&event->call_ns, by_ns);
            shift(&event->return_ns, by_ns);
            for (int time = QUEUED; time < TIME_COUNT; time++)
                shift(&event->times[time], by_ns);
        }
    list_each(kernel, &profile->kernels) {
        list_each(anomaly, &kernel->anomalies.worst)
            shift(&anomaly->time_ns, by_ns);
        list_each(shape, &kernel->shapes)
            list_each(stretch, &shape->history.series)
                shift(&stretch->time_ns, by_ns);
    }
    list_each(call, &profile->blocked_calls)
        shift(&call->since_ns, by_ns);
    list_each(thread, &profile->stacks.threads)
        shift(&thread->time_ns, by_ns);
    list_each(gap, &profile->capture.timeline_gaps) {
        shift(&gap->start_ns, by_ns);
        shift(&gap->end_ns, by_ns);
    }
    shift(&profile->capture.timeline_end_ns, by_ns);
    shift(&profile->session.elapsed_ns, by_ns);
    profile->session.start_time = start_time;
}

/*
 * The events are a few runs that are each in order already. With qsort(), "clprof report" runs 9% more instructions on
 * 64 ranks of "bench/mixed_load 10000 1 4 20 20".
 */
static int64_t keep_first(event_list *events, int64_t most)
{
    int64_t dropped = 0;
    if (sort_by(events->items, events->count, sizeof *events->items, offsetof(struct event, call_ns)))
        for (; (int64_t)events->count > max64(most, 0); dropped++)
            free(events->items[--events->count].name);
    return dropped;
}

static int compare_surprise(const void *first, const void *second)
{
    const struct anomaly *a = first, *b = second;
    double difference =
        (double)b->duration_ns * (double)a->expected_ns - (double)a->duration_ns * (double)b->expected_ns;
    return (difference > 0) - (difference < 0);
}

/* Keeps memory bounded however many profiles come. */
static void trim(struct profile *profile, int slack)
{
    int64_t most = profile->session.options.max_events;
    if ((int64_t)profile->events.count > slack * most)
        profile->events_omitted += keep_first(&profile->events, most);
    if (profile->in_flight.count > (size_t)slack * MAX_IN_FLIGHT)
        keep_first(&profile->in_flight, MAX_IN_FLIGHT);
    list_each(kernel, &profile->kernels)
        if (kernel->anomalies.worst.count > MAX_ANOMALIES) {
            list_sort(&kernel->anomalies.worst, compare_surprise);
            kernel->anomalies.worst.count = MAX_ANOMALIES;
        }
}

/* A snapshot describes one process, so a merged profile has none. */
static void drop_snapshots(struct profile *profile)
{
    while (profile->system_snapshots.count)
        fields_free(&snapshot_layout, &profile->system_snapshots.items[--profile->system_snapshots.count]);
}

static void mark_events_with_process(struct profile *profile)
{
    event_list *lists[] = {&profile->events, &profile->in_flight};
    for (size_t i = 0; profile->processes.count == 1 && i < LENGTH(lists); i++)
        list_each(event, lists[i])
            event->process_start_time = profile->processes.items[0].start_time;
}

bool profile_merge(struct profile *into, struct profile *from)
{
    mark_events_with_process(from);
    if (!into->processes.count) {
        profile_free(into);
        *into = *from;
        *from = (struct profile){0};
        return true;
    }
    int64_t start_time = min64(into->session.start_time, from->session.start_time);
    start_earlier(into, start_time);
    start_earlier(from, start_time);
    renumber_devices(into, from);
    drop_snapshots(into);
    stacks_prepare_merge(&into->stacks, &from->stacks);
    bool whole = merge_object(&profile_layout, into, from);
    profile_free(from);
    if (!into->session.finalized)
        into->session.end_time = UNMEASURED;
    trim(into, 4);
    return whole;
}

void profile_merge_finish(struct profile *profile)
{
    if (profile->processes.count > 1)
        trim(profile, 0);
    profile_derive(profile);
}

bool merger_add(struct merger *merger, struct profile *profile)
{
    struct profile *last = &merger->parts[__builtin_popcount(merger->added)];
    bool whole = profile_merge(last, profile);
    for (int pairs = __builtin_ctz(++merger->added); pairs > 0; pairs--, last--)
        whole &= profile_merge(last - 1, last);
    return whole;
}

bool merger_take(struct merger *merger, struct profile *profile)
{
    bool whole = true;
    for (int part = 0; part < __builtin_popcount(merger->added); part++)
        whole &= profile_merge(profile, &merger->parts[part]);
    merger->added = 0;
    return whole;
}
