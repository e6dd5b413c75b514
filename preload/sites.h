/*
 * Finds where the program made a call: its caller and a few more above, to see past thin wrappers. Any thread.
 *
 * The stack is unwound once per new site. That tells where each frame keeps the next return address, so that later
 * calls only read those words and follow them through a tree.
 */
#pragma once

#include "core/record.h"
#include "preload/handles.h"

struct site_node {
    struct handle handle;
    int32_t id;
    _Atomic int32_t next_word; /* where the next return address is, counted from the wrapper's frame; 0 at a leaf */
    _Atomic int32_t site;
    const void *address;
    const struct site_node *_Atomic first_caller; /* often the only one */
};

extern INTERNAL struct handles site_nodes;

ALWAYS_INLINE const void *site_key(int32_t parent, const void *address)
{
    return (const void *)((uintptr_t)address ^ (uintptr_t)parent << FRAME_BITS);
}

/* 0 if the site cannot be found or there are too many. */
int32_t site_learn(const void *address, void *const *frame);

/* Words in other frames are read, which a sanitizer would take for an overflow. */
__attribute__((no_sanitize("address", "thread"))) static inline int32_t site_find(const void *address,
                                                                                  void *const *frame)
{
    const struct site_node *node = handles_probe(&site_nodes, address);
    for (int32_t word; node && (word = load_relaxed(&node->next_word));) {
        const struct site_node *first = load_acquire(&node->first_caller);
        node = likely(first && first->address == frame[word - 1])
                   ? first
                   : handles_probe(&site_nodes, site_key(node->id, frame[word - 1]));
    }
    int32_t site = node ? load_acquire(&node->site) : 0;
    return likely(site) ? (site > 0 ? site : 0) : site_learn(address, frame);
}

#define CALL_SITE() site_find(__builtin_return_address(0), __builtin_dwarf_cfa())

void sites_forget(void);
