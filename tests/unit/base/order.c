#include "core/base/order.h"
#include "tests/unit/dice.h"

#include <stdlib.h>

Test(order, is_sorted_and_stable_for_any_number_of_interleaved_queues)
{
    enum { MOST = 600, MOST_QUEUES = 32 };
    for (uint64_t round = 0, seed = 1; round < 400; round++) {
        int64_t keys[MOST], clocks[MOST_QUEUES], queues = 1 + roll_wide(&seed, 5) % MOST_QUEUES, queue = 0;
        size_t count = (size_t)roll(&seed, MOST);
        for (int i = 0; i < MOST_QUEUES; i++)
            clocks[i] = roll(&seed, 300) - 150;
        for (size_t i = 0; i < count; i++) {
            queue = roll(&seed, 4) ? queue : roll(&seed, queues);
            keys[i] = clocks[queue] += roll(&seed, 3);
        }
        struct ranked *order = order_by(keys, count, sizeof *keys, 0);
        for (size_t i = 0; i < count; i++) {
            const struct ranked *at = &order[i];
            cr_assert(at->index < count && at->key == keys[at->index]);
            cr_assert(!i || at[-1].key < at->key || (at[-1].key == at->key && at[-1].index < at->index));
        }
        struct item {
            int64_t index, key;
        } items[MOST];
        for (size_t i = 0; i < count; i++)
            items[i] = (struct item){(int64_t)i, keys[i]};
        cr_assert(sort_by(items, count, sizeof *items, offsetof(struct item, key)));
        for (size_t i = 0; i < count; i++)
            cr_assert(items[i].index == (int64_t)order[i].index && items[i].key == order[i].key);
        free(order);
    }
}
