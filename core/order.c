#include "core/order.h"

#include <stdlib.h>
#include <string.h>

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

struct ranked *order_by(const void *items, size_t count, size_t item_bytes, size_t key_offset)
{
    struct ranked *order = reallocarray(NULL, 2 * count + 1, sizeof *order);
    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct ranked){*(const int64_t *)((const char *)items + i * item_bytes + key_offset), i};
    struct ranked *from = order, *to = order + count;
    for (bool sorted = run_end(from, from + count) == from + count; !sorted;) {
        sorted = merge_runs(to, from, from + count) == 1;
        struct ranked *merged = to;
        to = from;
        from = merged;
    }
    return from == order ? order : memcpy(order, from, count * sizeof *order);
}
