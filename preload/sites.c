#include "preload/sites.h"

#include "preload/guest.h"
#include "preload/modules.h"
#include "preload/run.h"
#include "preload/thread.h"

#include <unwind.h>

enum {
    PROGRAM_FRAMES = 4,
    MAX_FRAMES = 8,
    /* A thin wrapper has a small frame. Stopping at a large one also keeps every read near the top of the stack. */
    THIN_FRAME_WORDS = 96,
    MAX_NODES = 4 * MAX_SITES,
};

struct handles site_nodes = HANDLES_OF(struct site_node);
static int32_t site_count;
static _Atomic int32_t node_count;

struct stack {
    void *const *frame;
    int count;
    void *addresses[MAX_FRAMES];
    void *const *bottoms[MAX_FRAMES];
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *state)
{
    struct stack *stack = state;
    void *const *bottom = (void *const *)_Unwind_GetCFA(context);
    void *address = (void *)_Unwind_GetIP(context);
    if (stack->count && address)
        stack->addresses[stack->count] = address;
    if (stack->count ? address != NULL : bottom >= stack->frame && address == stack->addresses[0])
        stack->bottoms[stack->count++] = bottom;
    return stack->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Where frame `level` keeps its return address, or 0 if the site should end with that frame. */
__attribute__((no_sanitize("address", "thread"))) static int32_t find_next_word(const struct stack *stack, int level)
{
    if (level + 1 >= stack->count || stack->bottoms[level + 1] - stack->bottoms[level] > THIN_FRAME_WORDS)
        return 0;
    for (void *const *word = stack->bottoms[level + 1]; word-- > stack->bottoms[level];)
        if (*word == stack->addresses[level + 1])
            return (int32_t)(word - stack->frame) + 1;
    return 0;
}

static struct site_node *node_of(struct site_node *callee, const void *address, int32_t next_word)
{
    const void *key = site_key(callee ? callee->id : 0, address);
    struct site_node *node = handles_probe(&site_nodes, key);
    if (node) {
        /* A frame whose size varies cannot be stepped over. */
        if (node->next_word != next_word)
            node->next_word = 0;
        return node;
    }
    node = handles_new(&site_nodes);
    if (node) {
        node->id = ++node_count;
        node->next_word = next_word;
        node->address = address;
        handles_publish(&site_nodes, &node->handle, key);
        if (callee && !callee->first_caller)
            callee->first_caller = node;
    }
    return node;
}

int32_t site_learn(const void *address, void *const *frame)
{
    if (node_count >= MAX_NODES - MAX_FRAMES)
        return 0;
    KEEP_ERRNO;
    struct stack stack = {.frame = frame, .addresses = {(void *)address}};
    _Unwind_Backtrace(visit, &stack);
    /* Before the lock: a thread that is loading a library holds the dynamic linker's, and may call OpenCL. */
    struct module_place places[MAX_FRAMES] = {0};
    for (int level = 0; level < (stack.count ? stack.count : 1); level++)
        places[level] = module_find(stack.addresses[level]);

    LOCK_TABLES;
    struct fact fact = {FACT_SITE};
    struct site_node *node = NULL;
    for (int level = 0, frames = 0; !level || (node && node->next_word); level++) {
        int32_t module = places[level].is_program ? module_define(&places[level]) : 0;
        if (module)
            fact.values[++frames] = (int64_t)module << FRAME_BITS | places[level].offset;
        int32_t next_word = frames < PROGRAM_FRAMES ? find_next_word(&stack, level) : 0;
        node = node_of(node, stack.addresses[level], next_word);
    }
    if (node && !node->site) {
        fact.values[0] = site_count + 1;
        if (site_count == MAX_SITES)
            run_count_loss(LOSS_POOLED);
        node->site = site_count < MAX_SITES && fact.values[1] && record_fact(&fact) ? ++site_count : -1;
    }
    return node && node->site > 0 ? node->site : 0;
}

void sites_forget(void)
{
    handles_forget(&site_nodes);
    modules_forget();
    site_count = 0;
    node_count = 0;
}
