#include "core/samples/device_waits.h"

#include "core/base/order.h"

/* A sample's time is no more exact than this, and a loop of tiny launches would fill the list with such waits. */
#define SHORTEST_WAIT_NS (2 * MICROSECOND)

#define T struct device_wait
LAYOUT(wait_layout, INT(start_ns), INT(end_ns), FIELD("thread", FIELD_SMALL, thread), BOOL(is_mapped));
#undef T

#define T struct device_waits
PUBLIC_LAYOUT(device_waits_layout, LIST_OF(list, wait_layout), INT(forgotten_until_ns), INT(busy_ns), INT(last_thread),
              INT(startup_until_ns), INT(startup_thread));
#undef T

bool device_waits_add(struct device_waits *waits, struct device_wait wait, int64_t busy_ns)
{
    struct device_wait *last = list_last(&waits->list);
    if (last && !last->thread && last->is_mapped == wait.is_mapped && waits->busy_ns == busy_ns) {
        last->end_ns = wait.end_ns;
        return true;
    }
    if (wait.end_ns - wait.start_ns < SHORTEST_WAIT_NS)
        return true;
    waits->busy_ns = busy_ns;
    return list_add(&waits->list, wait);
}

const struct device_wait *device_waits_find(const struct device_waits *waits, int64_t time_ns)
{
    size_t index = list_count_up_to(&waits->list, end_ns, time_ns);
    return list_at(&waits->list, index);
}

void device_waits_forget(struct device_waits *waits, int64_t time_ns)
{
    size_t ended = list_count_up_to(&waits->list, end_ns, time_ns);
    if (!ended)
        return;
    waits->forgotten_until_ns = waits->list.items[ended - 1].end_ns;
    waits->list.count -= ended;
    memmove(waits->list.items, waits->list.items + ended, waits->list.count * sizeof *waits->list.items);
}
