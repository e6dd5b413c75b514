#include "core/base/list.h"

enum { FIRST_BYTES = 128 };

bool list_make_room(struct list *list, size_t item_bytes, size_t count)
{
    if (count <= list->capacity)
        return true;
    size_t capacity = count > 2 * list->capacity ? count : 2 * list->capacity;
    /* Small lists skip their first few steps. */
    if (capacity < FIRST_BYTES / item_bytes)
        capacity = FIRST_BYTES / item_bytes;
    char *items = reallocarray(list->items, capacity, item_bytes);
    if (!items)
        return false;
    list->items = items;
    list->capacity = capacity;
    return true;
}

void *list_extend(struct list *list, size_t item_bytes, size_t index)
{
    if (index == SIZE_MAX || !list_make_room(list, item_bytes, index + 1))
        return NULL;
    if (index >= list->count) {
        memset(list->items + list->count * item_bytes, 0, (index + 1 - list->count) * item_bytes);
        list->count = index + 1;
    }
    return list->items + index * item_bytes;
}
