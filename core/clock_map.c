#include "core/clock_map.h"

#include "core/stats.h"

#include <math.h>

/* Allows for the error of our own reading of the host's clock. */
#define TOLERANCE_NS 500
#define TIGHT_NS (2 * MICROSECOND)

/* Smaller disagreements come from coarse timers, and are not worth a warning. */
#define CONFLICT_NS (50 * MICROSECOND)

#define T struct knot
LAYOUT(knot_layout, INT(window), INT(host_ns), INT(low_ns), INT(high_ns));
#undef T
#define T struct clock_map
PUBLIC_LAYOUT(clock_map_layout, LIST_OF(knots, knot_layout), INT(conflicts), INT(timer_probes), INT(content_until_ns));
#undef T

static int64_t width_ns(const struct knot *knot)
{
    return knot->high_ns - knot->low_ns;
}

/* Applies what `other` implies to `knot`. If the two disagree it changes nothing, and returns by how much. */
static int64_t narrow(struct knot *knot, const struct knot *other)
{
    int64_t slack_ns = CLOCK_SLACK(knot->host_ns - other->host_ns);
    int64_t low_ns = max64(knot->low_ns, other->low_ns - slack_ns);
    int64_t high_ns = min64(knot->high_ns, other->high_ns + slack_ns);
    if (low_ns > high_ns)
        return low_ns - high_ns;
    knot->low_ns = low_ns;
    knot->high_ns = high_ns;
    return 0;
}

static void observe(struct clock_map *map, struct knot seen)
{
    /* Windows start at 1 ms, and later span 1.6% of the time so far. */
    seen.window = bucket_of(max64(seen.host_ns, 0) >> 20);
    size_t at = map->knots.count;
    while (at && map->knots.items[at - 1].window > seen.window)
        at--;
    struct knot *knot = list_at(&map->knots, at - 1);
    if (likely(knot && knot->window == seen.window)) {
        if (width_ns(&seen) < width_ns(knot)) {
            struct knot looser = *knot;
            *knot = seen;
            seen = looser;
        }
        map->conflicts += narrow(knot, &seen) > CONFLICT_NS;
    } else if (list_append(&map->knots)) {
        memmove(map->knots.items + at + 1, map->knots.items + at, (map->knots.count - 1 - at) * sizeof seen);
        map->knots.items[at] = seen;
    }
}

void clock_map_observe(struct clock_map *map, const struct sighting *sighting, const int64_t times[TIME_COUNT])
{
    int64_t first_ns = times[times[QUEUED] != UNMEASURED ? QUEUED : START];
    struct knot seen = {.host_ns = sighting->call_ns,
                        .low_ns = sighting->call_ns - first_ns - TOLERANCE_NS,
                        .high_ns = sighting->seen_ns - times[END] + CLOCK_SLACK(times[END] - first_ns) + TOLERANCE_NS};
    if (times[QUEUED] != UNMEASURED)
        seen.high_ns = min64(seen.high_ns, sighting->return_ns - first_ns + TOLERANCE_NS);
    if (unlikely(seen.high_ns < seen.low_ns)) {
        /* By the device's clock the command took longer than the host waited for it. */
        map->conflicts += seen.low_ns - seen.high_ns > CONFLICT_NS;
        seen.high_ns = sighting->return_ns - first_ns + TOLERANCE_NS;
    }
    if (width_ns(&seen) < TIGHT_NS)
        map->content_until_ns = max64(map->content_until_ns, sighting->call_ns + 10 * TIGHT_NS);
    observe(map, seen);
}

void clock_map_add_probe(struct clock_map *map, int64_t before_ns, int64_t after_ns, int64_t device_ns)
{
    struct knot seen = {.host_ns = before_ns,
                        .low_ns = before_ns - device_ns - TOLERANCE_NS,
                        .high_ns = after_ns - device_ns + TOLERANCE_NS};
    const struct knot *latest = list_last(&map->knots);
    if (latest && !narrow(&seen, latest)) {
        map->timer_probes++;
        observe(map, seen);
    }
}

/* Whether one constant offset fits every knot. */
static bool solve_constant(struct clock_map *map, int64_t offset_ns)
{
    int64_t below_ns = INT64_MAX, above_ns = INT64_MAX;
    list_each(knot, &map->knots) {
        knot->offset_ns = offset_ns;
        below_ns = min64(below_ns, offset_ns - knot->low_ns);
        above_ns = min64(above_ns, knot->high_ns - offset_ns);
    }
    map->drift = 0;
    map->uncertainty_ns = max64(below_ns, above_ns);
    return below_ns >= 0 && above_ns >= 0;
}

static const struct knot *tightest(const struct knot *knots, size_t count)
{
    const struct knot *best = knots;
    for (size_t i = 1; i < count; i++)
        if (width_ns(&knots[i]) < width_ns(best))
            best = &knots[i];
    return best;
}

/* From the tightest knot at each end of the run, if that pins it to within 20 ppm. */
static double measure_drift(const struct clock_map *map)
{
    size_t quarter = map->knots.count / 4 + 1;
    const struct knot *early = tightest(map->knots.items, quarter);
    const struct knot *late = tightest(map->knots.items + map->knots.count - quarter, quarter);
    double elapsed_ns = (double)(late->host_ns - early->host_ns);
    if (elapsed_ns <= 0 || (double)(width_ns(early) + width_ns(late)) / 2 > 20e-6 * elapsed_ns)
        return NAN;
    return (double)(late->offset_ns - early->offset_ns) / elapsed_ns;
}

void clock_map_solve(struct clock_map *map, int64_t origin_ns)
{
    struct knot *knots = map->knots.items;
    size_t count = map->knots.count;
    if (!count)
        return;
    map->jumps = 0;
    for (size_t i = 1; i < count; i++)
        map->jumps += narrow(&knots[i], &knots[i - 1]) > CONFLICT_NS;
    for (size_t i = count - 1; i > 0; i--)
        narrow(&knots[i - 1], &knots[i]);
    map->is_host_clock = solve_constant(map, -origin_ns);
    if (map->is_host_clock)
        return;
    map->uncertainty_ns = 0;
    list_each(knot, &map->knots) {
        knot->offset_ns = knot->low_ns + width_ns(knot) / 2;
        map->uncertainty_ns = max64(map->uncertainty_ns, knot->high_ns - knot->offset_ns);
    }
    map->drift = measure_drift(map);
}

struct clock_line clock_map_line(const struct clock_map *map, int64_t host_ns)
{
    const struct knot *knot = map->knots.items, *last = list_last(&map->knots);
    if (!last || map->is_host_clock)
        return (struct clock_line){INT64_MIN, INT64_MAX, 0, last ? last->offset_ns : 0};
    for (size_t count = map->knots.count; count > 1; count -= count / 2)
        if (knot[count / 2].host_ns <= host_ns)
            knot += count / 2;
    struct clock_line line = {knot->host_ns, INT64_MAX, knot->host_ns, knot->offset_ns};
    double slope = isnan(map->drift) ? 0 : map->drift;
    if (host_ns < knot->host_ns) {
        line.from_ns = INT64_MIN;
        line.to_ns = knot->host_ns;
    } else if (knot < last && knot[1].host_ns > host_ns) {
        line.to_ns = knot[1].host_ns;
        slope = (double)(knot[1].offset_ns - knot->offset_ns) / (double)(knot[1].host_ns - knot->host_ns);
    }
    line.slope = round64(slope * (double)(INT64_C(1) << SLOPE_BITS));
    return line;
}
