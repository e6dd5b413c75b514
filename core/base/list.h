/* Growable arrays of any type. All zeros is an empty list. One thread at a time. */
#pragma once

#include "core/base/base.h"

#include <stdlib.h>
#include <string.h>

#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

/* Any LIST, for code that knows only the size of its items. */
struct list {
    char *items;
    size_t count, capacity;
};

/* Makes the capacity at least `count`, and leaves the length. False if memory is short. */
bool list_make_room(struct list *list, size_t item_bytes, size_t count);
#define list_reserve(typed, count) list_make_room((struct list *)(typed), sizeof *(typed)->items, count)

/* The item at `index`, after lengthening the list with zeroed items to hold it. NULL if memory is short. */
void *list_extend(struct list *list, size_t item_bytes, size_t index);

ALWAYS_INLINE void *list_item(struct list *list, size_t item_bytes, size_t index)
{
    return likely(index < list->count) ? never_null(list->items + index * item_bytes)
                                       : list_extend(list, item_bytes, index);
}

/* For a caller that sets the whole item, which may not be zeroed. */
ALWAYS_INLINE void *list_room(struct list *list, size_t item_bytes)
{
    return likely(list->count < list->capacity) ? never_null(list->items + list->count++ * item_bytes)
                                                : list_extend(list, item_bytes, list->count);
}

ALWAYS_INLINE void *list_copy_in(struct list *list, size_t item_bytes, const void *item)
{
    void *room = list_room(list, item_bytes);
    return room ? memcpy(room, item, item_bytes) : NULL;
}

/* Each of these gives an item of the list, or NULL if memory is short. list_add() takes the value of the new one. */
#define list_add(typed, ...)                                                                                           \
    list_copy_in((struct list *)(typed), sizeof *(typed)->items, (__typeof__(*(typed)->items)[]){__VA_ARGS__})
#define list_reach(typed, index)                                                                                       \
    ((__typeof__((typed)->items))list_item((struct list *)(typed), sizeof *(typed)->items, index))
#define list_push(typed) ((__typeof__((typed)->items))list_room((struct list *)(typed), sizeof *(typed)->items))
#define list_append(list) list_reach(list, (list)->count)

/* NULL when `index` is out of range, negative ones included. */
#define list_at(list, index)                                                                                           \
    ((size_t)(index) < (list)->count ? (__typeof__((list)->items))never_null(&(list)->items[index]) : NULL)
#define list_last(list) list_at(list, (list)->count - 1)

#define list_each(item, list)                                                                                          \
    for (__typeof__(*(list)->items) *item = (list)->items; item && item < (list)->items + (list)->count; item++)

#define list_sort(list, compare)                                                                                       \
    ((list)->count > 1 ? qsort((list)->items, (list)->count, sizeof *(list)->items, compare) : (void)0)

#define list_free(list) (free((list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)
