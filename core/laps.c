#include "core/laps.h"

enum { LAPS_PER_KERNEL = 32, LOOKAHEAD = 16 };

static void add_lap(struct tally *tally, const struct lap *lap)
{
    struct operation *kernel = list_at(&tally->profile.kernels, lap->row);
    if (kernel && lap->for_watch)
        lap_watch_now(kernel, lap->shape, lap->duration_ns, lap->other_ns);
    else if (kernel)
        lap_count_now(kernel, lap->shape, lap->duration_ns, lap->other_ns);
}

/* A counting sort. Returns the indexes of the laps by row, or NULL if memory is short. */
static uint32_t *order_laps(const struct tally *tally)
{
    size_t rows = tally->profile.kernels.count;
    uint32_t *order = calloc(tally->laps.count + LOOKAHEAD + rows + 2, sizeof *order);
    if (!order)
        return NULL;
    uint32_t *starts = order + tally->laps.count + LOOKAHEAD;
    list_each(lap, &tally->laps)
        starts[min64((uint32_t)lap->row, (int64_t)rows) + 1]++;
    for (size_t row = 0; row < rows; row++)
        starts[row + 1] += starts[row];
    list_each(lap, &tally->laps)
        order[starts[min64((uint32_t)lap->row, (int64_t)rows)]++] = (uint32_t)(lap - tally->laps.items);
    return order;
}

void laps_settle(struct tally *tally)
{
    /* A few, as between two queries, are not worth a sort. */
    uint32_t *order = tally->laps.count > tally->profile.kernels.count ? order_laps(tally) : NULL;
    for (size_t i = 0; i < tally->laps.count; i++) {
        __builtin_prefetch(&tally->laps.items[order ? order[i + LOOKAHEAD] : i]);
        add_lap(tally, &tally->laps.items[order ? order[i] : i]);
    }
    tally->laps.count = 0;
    free(order);
}

void lap_put_off(struct tally *tally, struct lap lap)
{
    struct lap *kept = list_push(&tally->laps);
    if (kept)
        *kept = lap;
    if (!kept || tally->laps.count >= LAPS_PER_KERNEL * tally->profile.kernels.count)
        laps_settle(tally);
    if (!kept)
        add_lap(tally, &lap);
}

void lap_part_lone_shape(struct tally *tally, struct operation *kernel)
{
    if (kernel->shapes.count != 1)
        return;
    struct stats *own = &kernel->shapes.items[0].time_ns;
    stats_free(own);
    if (!fields_copy(&stats_layout, own, &kernel->time_ns))
        tally_out_of_memory(tally);
}
