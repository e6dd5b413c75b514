#include "exporters/html/places.h"

#include "core/base/text.h"
#include "exporters/common/kernel_wording.h"
#include "exporters/html/page_wording.h"

enum { MOST_INSTANTS = 4096 };

/* The timeline maps a device's clock with all that the run showed of it, so its instants differ from the profile's. */
#define ANOMALY_TOLERANCE_NS (20 * MILLISECOND)

struct place {
    struct slice slice;
    int64_t process; /* from 1, or 0 while there is no slice */
    uint64_t weight; /* of all that were offered */
};
typedef LIST(struct place) place_list;

struct histogram_places {
    struct histogram histogram;
    place_list bars;
};

struct kernel_places {
    struct place any, longest;
    struct histogram_places run, wait;
    place_list anomalies;
    int64_t shortest_anomaly_ns;
    int64_t last_process; /* that launched it */
};

struct device_places {
    struct place longest[IDLE_CAUSES];
};

struct finding_places {
    struct place command, call; /* at its site */
    const struct operation *blamed_kernel;
};

struct places {
    const struct profile *profile;
    int64_t process;
    LIST(struct kernel_places) kernels;
    LIST(int64_t) launched; /* the indexes of the current process's kernels */
    LIST(struct device_places) devices;
    LIST(struct finding_places) findings;
    struct place idle[IDLE_CAUSES], outcomes[OUTCOME_UNSAMPLED + 1], transfer, call;
    LIST(int64_t) instants;
};

/* Lengthens a list of places with empty ones. False if memory is short. */
#define make_room(list, wanted) (!(wanted) || list_reach(list, (wanted)-1))

static bool start_histogram(struct histogram_places *places, const struct stats *time)
{
    places->histogram = histogram_of(time, PAGE_HISTOGRAM_BARS);
    return make_room(&places->bars, places->histogram.bars.count);
}

static bool start_kernel(struct kernel_places *places, const struct operation *kernel)
{
    places->shortest_anomaly_ns = INT64_MAX;
    list_each(anomaly, &kernel->anomalies.worst)
        places->shortest_anomaly_ns = min64(places->shortest_anomaly_ns, anomaly->duration_ns);
    return start_histogram(&places->run, &kernel->time_ns) && start_histogram(&places->wait, &kernel->wait_ns) &&
           make_room(&places->anomalies, kernel->anomalies.worst.count);
}

/* Of the kernels that a finding blames, the largest that its message names, or else the largest. */
static const struct operation *blamed_kernel(const struct profile *profile, const struct finding *finding)
{
    const struct operation *largest = NULL;
    list_each(kernel, &profile->kernels)
        list_each(id, &kernel->bottlenecks) {
            if (text_compare(*id, finding->id))
                continue;
            if (finding->message && strstr(finding->message, display_name(kernel)))
                return kernel;
            largest = largest ? largest : kernel;
        }
    return largest;
}

struct places *places_new(const struct profile *profile)
{
    struct places *places = calloc(1, sizeof *places);
    if (!places)
        return NULL;
    places->profile = profile;
    places->process = 1;
    bool whole = make_room(&places->kernels, profile->kernels.count) &&
                 make_room(&places->devices, profile->devices.count) &&
                 make_room(&places->findings, profile->findings.count);
    for (size_t i = 0; whole && i < profile->kernels.count; i++)
        whole = start_kernel(&places->kernels.items[i], &profile->kernels.items[i]);
    for (size_t i = 0; whole && i < profile->findings.count; i++)
        places->findings.items[i].blamed_kernel = blamed_kernel(profile, &profile->findings.items[i]);
    if (!whole)
        places_free(places);
    return whole ? places : NULL;
}

static void take(const struct places *places, struct place *place, const struct slice *slice)
{
    place->slice = *slice;
    place->process = places->process;
}

/*
 * Picks a slice that is typical, and so not the first, without knowing how many will come: it takes another each time
 * that their weight passes a power of two. The pick stays within the first process that has any.
 */
static void offer(const struct places *places, struct place *place, const struct slice *slice, int64_t weight)
{
    if (!place || (place->process && place->process != places->process))
        return;
    uint64_t before = place->weight;
    place->weight += (uint64_t)max64(weight, 1);
    if ((place->weight ^ before) > before)
        take(places, place, slice);
}

static struct place *bar_place(const struct histogram_places *places, int64_t value_ns)
{
    return list_at(&places->bars, histogram_bar_of(&places->histogram, value_ns));
}

static void match_anomalies(const struct places *places, struct kernel_places *own, const struct operation *kernel,
                            const struct slice *slice)
{
    list_each(anomaly, &kernel->anomalies.worst) {
        if (anomaly->duration_ns != slice->fields[SLICE_RUN])
            continue;
        struct place *place = &own->anomalies.items[anomaly - kernel->anomalies.worst.items];
        int64_t best_ns = place->process ? llabs(place->slice.fields[SLICE_START] - anomaly->time_ns)
                                         : ANOMALY_TOLERANCE_NS + anomaly->duration_ns;
        if (llabs(slice->fields[SLICE_START] - anomaly->time_ns) < best_ns)
            take(places, place, slice);
    }
}

static void see_launch(struct places *places, const struct slice *slice, int64_t index)
{
    struct kernel_places *own = &places->kernels.items[index];
    const struct operation *kernel = &places->profile->kernels.items[index];
    int64_t run_ns = slice->fields[SLICE_RUN];
    if (own->last_process != places->process && list_add(&places->launched, index))
        own->last_process = places->process;
    if (!own->any.process)
        take(places, &own->any, slice);
    if (run_ns < 0)
        return;
    if (run_ns == kernel->time_ns.max && !own->longest.process)
        take(places, &own->longest, slice);
    offer(places, bar_place(&own->run, run_ns), slice, 1);
    offer(places, bar_place(&own->wait, slice->fields[SLICE_WAIT]), slice, 1);
    if (run_ns >= own->shortest_anomaly_ns)
        match_anomalies(places, own, kernel, slice);
}

static void see_site(struct places *places, const struct slice *slice, const struct style *style)
{
    for (size_t i = 0; style->site != UNMEASURED && i < places->findings.count; i++) {
        struct finding_places *own = &places->findings.items[i];
        if (places->profile->findings.items[i].site == style->site)
            offer(places, style->is_command ? &own->command : &own->call, slice, 1);
    }
}

void places_see_command(struct places *places, const struct slice *slice, const struct style *style, int64_t kind)
{
    if (style->kernel >= 0)
        see_launch(places, slice, style->kernel);
    if (kind == KIND_TRANSFER)
        offer(places, &places->transfer, slice, slice->fields[SLICE_LENGTH]);
    if (!places->outcomes[style->status].process)
        take(places, &places->outcomes[style->status], slice);
    see_site(places, slice, style);
}

void places_see_call(struct places *places, const struct slice *slice, const struct style *style)
{
    offer(places, &places->call, slice, slice->fields[SLICE_LENGTH]);
    see_site(places, slice, style);
}

void places_see_idle(struct places *places, const struct slice *slice, int64_t device, enum idle_cause cause)
{
    offer(places, &places->idle[cause], slice, slice->fields[SLICE_LENGTH]);
    struct device_places *own = list_at(&places->devices, device);
    if (own && slice->fields[SLICE_LENGTH] > own->longest[cause].slice.fields[SLICE_LENGTH])
        take(places, &own->longest[cause], slice);
}

static const struct place *first_found(const struct place *const *candidates, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i] && candidates[i]->process)
            return candidates[i];
    return NULL;
}

/* A launch that took about the median time, or else any. */
static const struct place *typical_launch(const struct places *places, const struct operation *kernel)
{
    if (!kernel)
        return NULL;
    const struct kernel_places *own = &places->kernels.items[kernel - places->profile->kernels.items];
    const struct place *candidates[] = {bar_place(&own->run, stats_percentile(&kernel->time_ns, 50)), &own->any};
    return first_found(candidates, LENGTH(candidates));
}

/* Some findings are best shown by something other than the kernel or the site that they name. */
static const struct place *special_place(const struct places *places, const char *id)
{
    const struct {
        const char *id;
        const struct place *place;
    } special[] = {{"host_bound", &places->idle[IDLE_HOST_CODE]},
                   {"cpu_fallback", &places->idle[IDLE_MAPPED]},
                   {"compile_stall", &places->idle[IDLE_BUILDING]},
                   {"transfer_bound", &places->transfer},
                   {"missed_overlap", &places->transfer},
                   {"failed_commands", &places->outcomes[OUTCOME_FAILED]},
                   {"unreliable_timing", &places->outcomes[OUTCOME_UNTIMED]}};
    for (size_t i = 0; i < LENGTH(special); i++)
        if (!text_compare(special[i].id, id))
            return special[i].place;
    return NULL;
}

static const struct place *finding_place(const struct places *places, size_t index)
{
    const struct profile *profile = places->profile;
    const struct finding *finding = &profile->findings.items[index];
    const struct place *candidates[] = {special_place(places, finding->id),
                                        typical_launch(places, places->findings.items[index].blamed_kernel),
                                        &places->findings.items[index].command,
                                        &places->findings.items[index].call,
                                        typical_launch(places, list_at(&profile->kernels, 0)),
                                        &places->call};
    return first_found(candidates, LENGTH(candidates));
}

static void add_instants(struct places *places, const struct place *place)
{
    if (!place || place->process != places->process || places->instants.count >= MOST_INSTANTS)
        return;
    const int64_t *fields = place->slice.fields;
    list_add(&places->instants, fields[SLICE_START]);
    list_add(&places->instants, fields[SLICE_START] + fields[SLICE_LENGTH]);
    if (fields[SLICE_CALL] > 0)
        list_add(&places->instants, fields[SLICE_CALL]);
}

static void add_instants_of_each(struct places *places, const place_list *list)
{
    list_each(place, list)
        add_instants(places, place);
}

const int64_t *places_instants(struct places *places, size_t *count)
{
    places->instants.count = 0;
    for (size_t i = 0; i < places->findings.count; i++)
        add_instants(places, finding_place(places, i));
    list_each(device, &places->devices)
        for (int cause = 0; cause < IDLE_CAUSES; cause++)
            add_instants(places, &device->longest[cause]);
    list_sort(&places->launched, compare_values);
    list_each(index, &places->launched) {
        add_instants(places, typical_launch(places, &places->profile->kernels.items[*index]));
        add_instants(places, &places->kernels.items[*index].longest);
    }
    list_each(index, &places->launched) {
        const struct kernel_places *kernel = &places->kernels.items[*index];
        add_instants_of_each(places, &kernel->anomalies);
        add_instants_of_each(places, &kernel->run.bars);
        add_instants_of_each(places, &kernel->wait.bars);
    }
    *count = places->instants.count;
    return places->instants.items;
}

void places_end_process(struct places *places)
{
    places->process++;
    places->launched.count = 0;
}

static void print_place(const struct place *place, const char *key, struct page_data *data)
{
    if (!place || !place->process) {
        page_add_text(data, key, NULL);
        return;
    }
    page_open(data, key, "[");
    page_add_number(data, NULL, place->slice.row);
    for (int i = 0; i < SLICE_FIELDS; i++)
        page_add_number(data, NULL, place->slice.fields[i]);
    page_close(data, "]");
}

static void print_each(const struct place *all, size_t count, const char *key, struct page_data *data)
{
    page_open(data, key, "[");
    for (size_t i = 0; i < count; i++)
        print_place(&all[i], NULL, data);
    page_close(data, "]");
}

void places_print(const struct places *places, struct page_data *data)
{
    page_open(data, "places", "{");
    page_open(data, "findings", "[");
    for (size_t i = 0; i < places->findings.count; i++)
        print_place(finding_place(places, i), NULL, data);
    page_close(data, "]");
    page_open(data, "causes", "[");
    list_each(device, &places->devices)
        print_each(device->longest, IDLE_CAUSES, NULL, data);
    page_close(data, "]");
    page_open(data, "kernels", "[");
    for (size_t i = 0; i < places->kernels.count; i++) {
        const struct kernel_places *own = &places->kernels.items[i];
        page_open(data, NULL, "{");
        print_place(typical_launch(places, &places->profile->kernels.items[i]), "typical", data);
        print_place(&own->longest, "longest", data);
        print_each(own->run.bars.items, own->run.bars.count, "run_bars", data);
        print_each(own->wait.bars.items, own->wait.bars.count, "wait_bars", data);
        print_each(own->anomalies.items, own->anomalies.count, "anomalies", data);
        page_close(data, "}");
    }
    page_close(data, "]}");
}

void places_free(struct places *places)
{
    list_each(kernel, &places->kernels) {
        list_free(&kernel->run.histogram.bars);
        list_free(&kernel->run.bars);
        list_free(&kernel->wait.histogram.bars);
        list_free(&kernel->wait.bars);
        list_free(&kernel->anomalies);
    }
    list_free(&places->kernels);
    list_free(&places->launched);
    list_free(&places->devices);
    list_free(&places->findings);
    list_free(&places->instants);
    free(places);
}
