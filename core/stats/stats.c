#include "core/stats/stats.h"

#include "core/base/real.h"

/* Checkpoints store these names. */
#define T struct stats
PUBLIC_LAYOUT(stats_layout, INT(count), INT(total), INT(min), INT(max), REAL(centre), REAL(deviations), REAL(squares),
              LIST_OF(samples, int_layout), INT(first_bucket), LIST_OF(buckets, int_layout), INT(next_sample),
              INT(summarized));
#undef T

static int bucket_shift(int64_t bucket)
{
    return (int)max64((bucket >> BUCKET_BITS) - 1, 0);
}

int64_t bucket_floor(int64_t bucket)
{
    int shift = bucket_shift(bucket);
    return (bucket - ((int64_t)shift << BUCKET_BITS)) << shift;
}

bool stats_count_bucket(struct stats *stats, int64_t bucket, int64_t count)
{
    size_t held = stats->buckets.count;
    if (!held)
        stats->first_bucket = bucket;
    if (bucket < stats->first_bucket) {
        size_t added = (size_t)(stats->first_bucket - bucket);
        if (!list_reach(&stats->buckets, held + added - 1))
            return false;
        memmove(stats->buckets.items + added, stats->buckets.items, held * sizeof(int64_t));
        memset(stats->buckets.items, 0, added * sizeof(int64_t));
        stats->first_bucket = bucket;
    }
    int64_t *counter = list_reach(&stats->buckets, (size_t)(bucket - stats->first_bucket));
    if (counter)
        *counter += count;
    return counter;
}

static void count_samples(struct stats *into, const struct stats *from)
{
    int64_t least = INT64_MAX, most = 0;
    list_each(sample, &from->samples) {
        least = min64(least, max64(*sample, 0));
        most = max64(most, *sample);
    }
    if (least > most || !stats_count_bucket(into, bucket_of(least), 0) || !stats_count_bucket(into, bucket_of(most), 0))
        return;
    list_each(sample, &from->samples)
        into->buckets.items[bucket_of(max64(*sample, 0)) - into->first_bucket]++;
}

static double mean_of_seen(const struct stats *stats)
{
    return stats_seen(stats) > 0 ? stats->centre + stats->deviations / (double)stats_seen(stats) : 0;
}

double stats_mean(const struct stats *stats)
{
    return stats->summarized > 0 ? ratio(stats->total, stats->count) : mean_of_seen(stats);
}

static double squares_about_mean(const struct stats *stats)
{
    int64_t seen = stats_seen(stats);
    double squares = seen > 1 ? stats->squares - stats->deviations * stats->deviations / (double)seen : 0;
    return squares > 0 ? squares : 0;
}

static void recentre(struct stats *stats)
{
    stats->squares = squares_about_mean(stats);
    stats->centre = mean_of_seen(stats);
    stats->deviations = 0;
}

static void add_to_total(struct stats *stats, int64_t amount)
{
    if (__builtin_add_overflow(stats->total, amount, &stats->total))
        stats->total = INT64_MAX;
}

void stats_keep(struct stats *stats, int64_t value)
{
    int64_t seen = stats_seen(stats);
    if (seen > STATS_SAMPLES || !(seen & (seen - 1)))
        recentre(stats);
    add_to_total(stats, value);
    stats->min = stats->count == 1 ? value : min64(stats->min, value);
    stats->max = max64(stats->max, value);
    if (seen <= STATS_SAMPLES) {
        list_add(&stats->samples, value);
        return;
    }
    if (seen == STATS_SAMPLES + 1)
        count_samples(stats, stats);
    stats_count_bucket(stats, bucket_of(value), 1);
    if (stats->count < stats->next_sample)
        return;
    int64_t *sample = list_at(&stats->samples, hash_below((uint64_t)seen, STATS_SAMPLES));
    if (sample)
        *sample = value;
    /* Each later value enters with the chance STATS_SAMPLES / seen, so the wait for the next is geometric. */
    double chance = STATS_SAMPLES / ((double)seen + 1),
           draw = (double)(1 + hash_below(~(uint64_t)seen, 1 << 30)) / (1 << 30);
    stats->next_sample = stats->count + 1 + round64(real_log(draw) / real_log(1 - chance) - 0.5);
}

void stats_add_summary(struct stats *stats, int64_t count, int64_t total, int64_t min, int64_t max)
{
    if (count <= 0 || total < 0)
        return;
    /* Whatever the extremes were, they lie on either side of the mean. */
    min = clamp64(min, 0, total / count);
    stats->min = stats->count ? min64(stats->min, min) : min;
    stats->max = max64(stats->max, max64(max, total / count + (total % count > 0)));
    add_to_total(stats, total);
    stats->count += count;
    stats->summarized += count;
    stats->next_sample += stats->next_sample ? count : 0;
}

int compare_values(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t bucket_value(const struct stats *stats, int64_t rank)
{
    int64_t seen = 0, found = 0;
    list_each(count, &stats->buckets) {
        if (seen < rank)
            found = stats->first_bucket + (count - stats->buckets.items);
        seen += *count;
    }
    if (seen != stats_seen(stats) || found < 0 || found >= BUCKET_COUNT)
        return UNMEASURED;
    return clamp64(bucket_floor(found) + (INT64_C(1) << bucket_shift(found)) / 2, stats->min, stats->max);
}

/*
 * Replaces each of `ranks`, which ascend and count from `base`, with the value of that rank. Values are dealt to the
 * two ends of `spare` around a pivot, with no branch to mispredict, and only an end that holds a rank is dealt again.
 * Sorting with qsort() costs "clprof report" 39% more instructions on a capture of "bench/load kernels 300000 1 1000".
 */
static void select_ranks(int64_t *values, int64_t *spare, int64_t count, int64_t base, int64_t *ranks, int64_t *end)
{
    int64_t pivot = values[count / 2], less = 0, more = count;
    for (int64_t i = 0; i < count; i++) {
        int64_t value = values[i];
        spare[less] = spare[more - 1] = value;
        less += value < pivot;
        more -= value > pivot;
    }
    int64_t *at = ranks;
    while (at < end && *at < base + less)
        at++;
    if (at > ranks)
        select_ranks(spare, values, less, base, ranks, at);
    while (at < end && *at < base + more)
        *at++ = pivot;
    if (at < end)
        select_ranks(spare + more, values, count - more, base + more, at, end);
}

void stats_select(const int64_t *values, size_t count, int64_t *ranks, size_t rank_count)
{
    int64_t copy[STATS_SAMPLES], spare[STATS_SAMPLES];
    select_ranks(memcpy(copy, values, count * sizeof *copy), spare, (int64_t)count, 0, ranks, ranks + rank_count);
}

void stats_percentiles(const struct stats *stats, const int *percents, int64_t *values, size_t count)
{
    int64_t seen = stats_seen(stats);
    bool exact = seen <= STATS_SAMPLES, whole = exact && seen > 0 && stats->samples.count == (size_t)seen;
    for (size_t i = 0; i < count; i++) {
        int64_t rank = max64((int64_t)(((__int128)seen * percents[i] + 99) / 100), 1);
        values[i] = !exact ? bucket_value(stats, rank) : whole ? rank - 1 : UNMEASURED;
    }
    if (whole)
        stats_select(stats->samples.items, stats->samples.count, values, count);
}

int64_t stats_percentile(const struct stats *stats, int percent)
{
    int64_t value;
    stats_percentiles(stats, &percent, &value, 1);
    return value;
}

double stats_deviation(const struct stats *stats)
{
    return stats_seen(stats) < 2 ? NAN : sqrt(squares_about_mean(stats) / (double)(stats_seen(stats) - 1));
}

void stats_merge_buckets(struct stats *into, const struct stats *from)
{
    if (stats_seen(from) <= STATS_SAMPLES)
        count_samples(into, from);
    list_each(count, &from->buckets) {
        int64_t bucket = from->first_bucket + (count - from->buckets.items);
        if (*count && bucket >= 0 && bucket < BUCKET_COUNT)
            stats_count_bucket(into, bucket, *count);
    }
}

/* Draws without replacement, from each side as often as its count warrants, so that the sample stays uniform. */
static void merge_samples(struct stats *into, const struct stats *from)
{
    struct {
        int64_t values[STATS_SAMPLES];
        uint64_t held, population;
    } sides[2] = {0};
    const struct stats *sources[] = {into, from};
    for (int i = 0; i < 2; i++) {
        sides[i].held = (uint64_t)min64((int64_t)sources[i]->samples.count, STATS_SAMPLES);
        sides[i].population = (uint64_t)stats_seen(sources[i]);
        for (uint64_t n = 0; n < sides[i].held; n++)
            sides[i].values[n] = sources[i]->samples.items[n];
    }
    uint64_t draw = hash_word((uint64_t)into->total, (uint64_t)from->count);
    into->samples.count = 0;
    while (into->samples.count < STATS_SAMPLES && sides[0].held + sides[1].held) {
        int i = hash_below(draw++, sides[0].population + sides[1].population) >= sides[0].population;
        if (!sides[i].held)
            i = !i;
        int64_t *sample = list_append(&into->samples);
        if (!sample)
            return;
        uint64_t chosen = hash_below(draw++, sides[i].held);
        *sample = sides[i].values[chosen];
        sides[i].values[chosen] = sides[i].values[--sides[i].held];
        sides[i].population--;
    }
}

void stats_merge(struct stats *into, const struct stats *from)
{
    int64_t count = into->count + from->count, seen = stats_seen(into) + stats_seen(from);
    if (from->count <= 0 || count <= 0)
        return;
    if (seen > STATS_SAMPLES) {
        if (stats_seen(into) <= STATS_SAMPLES)
            count_samples(into, into);
        stats_merge_buckets(into, from);
    }
    merge_samples(into, from);

    recentre(into);
    double apart = mean_of_seen(from) - into->centre, weight = seen > 0 ? (double)stats_seen(from) / (double)seen : 0;
    into->squares += squares_about_mean(from) + apart * apart * (double)stats_seen(into) * weight;
    into->centre += apart * weight;
    add_to_total(into, from->total);
    into->summarized += from->summarized;
    into->min = into->count ? min64(into->min, from->min) : from->min;
    into->max = max64(into->max, from->max);
    into->count = count;
}

void stats_free(struct stats *stats)
{
    fields_free(&stats_layout, stats);
}
