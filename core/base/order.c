#include "core/base/order.h"

#include <stdlib.h>
#include <string.h>

enum { PILES = 8 };

static const struct ranked *run_end(const struct ranked *at, const struct ranked *end)
{
    while (at < end && ++at < end && at[-1].key <= at->key)
        ;
    return at;
}

/* Merges each pair of ascending runs. Returns how many runs that leaves. */
static size_t merge_runs(struct ranked *to, const struct ranked *from, const struct ranked *end)
{
    size_t runs = 0;
    for (; from < end; runs++) {
        const struct ranked *a = from, *middle = run_end(a, end), *b = middle;
        from = run_end(b, end);
        while (a < middle && b < from) {
            bool second = b->key < a->key;
            *to++ = *(second ? b : a);
            a += !second;
            b += second;
        }
        to = mempcpy(to, a, (size_t)(middle - a) * sizeof *a);
        to = mempcpy(to, b, (size_t)(from - b) * sizeof *b);
    }
    return runs;
}

/*
 * Deals the items onto piles that each ascend, so that the commands of a few queues in turn make a few runs and not
 * many. The last pile takes all that fits on no other. Merging alone costs "clprof report" 4.7% more instructions on
 * a capture of "bench/load queues 300000 1 64".
 */
static void deal_piles(struct ranked *to, struct ranked *from, size_t count)
{
    int64_t tops[PILES];
    size_t starts[PILES + 1] = {0}, used = 0;
    for (size_t i = 0; i < count; i++) {
        size_t pile = 0;
        while (pile < used && from[i].key < tops[pile])
            pile++;
        used += pile == used && used < PILES - 1;
        tops[pile] = from[i].key;
        starts[pile + 1]++;
        from[i].index = pile;
    }
    for (size_t pile = 0; pile < used; pile++)
        starts[pile + 1] += starts[pile];
    for (size_t i = 0; i < count; i++)
        to[starts[from[i].index]++] = (struct ranked){from[i].key, i};
}

static int64_t key_of(const void *items, size_t index, size_t item_bytes, size_t key_offset)
{
    return *(const int64_t *)((const char *)items + index * item_bytes + key_offset);
}

struct ranked *order_by(const void *items, size_t count, size_t item_bytes, size_t key_offset)
{
    struct ranked *order = reallocarray(NULL, 2 * count + 1, sizeof *order);
    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct ranked){key_of(items, i, item_bytes, key_offset), i};
    if (run_end(order, order + count) == order + count)
        return order;
    struct ranked *from = order + count, *to = order;
    deal_piles(from, order, count);
    for (bool sorted = false; !sorted;) {
        sorted = merge_runs(to, from, from + count) == 1;
        struct ranked *merged = to;
        to = from;
        from = merged;
    }
    return from == order ? order : memcpy(order, from, count * sizeof *order);
}

bool sort_by(void *items, size_t count, size_t item_bytes, size_t key_offset)
{
    size_t sorted = 1;
    while (sorted < count &&
           key_of(items, sorted - 1, item_bytes, key_offset) <= key_of(items, sorted, item_bytes, key_offset))
        sorted++;
    if (sorted >= count)
        return true;
    struct ranked *order = order_by(items, count, item_bytes, key_offset);
    char *bytes = items, *displaced = order ? malloc(item_bytes) : NULL;
    bool sorts = displaced;
    /* The items that are out of place form cycles, in which each takes the place of the next. */
    for (size_t first = 0; sorts && first < count; first++) {
        if (order[first].index == first)
            continue;
        memcpy(displaced, bytes + first * item_bytes, item_bytes);
        for (size_t to = first, from; order[to].index != to; to = from) {
            from = order[to].index;
            order[to].index = to;
            memcpy(bytes + to * item_bytes, from == first ? displaced : bytes + from * item_bytes, item_bytes);
        }
    }
    free(displaced);
    free(order);
    return sorts;
}

size_t count_up_to(const void *items, size_t count, size_t item_bytes, size_t key_offset, int64_t limit)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (key_of(items, middle, item_bytes, key_offset) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
