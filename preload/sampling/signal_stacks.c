#include "preload/sampling/signal_stacks.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* In a thread with no stack of its own, the program's handlers run on ours. Only touched pages take memory. */
    OUR_STACK_BYTES = 256 << 10,
    GUARD_BYTES = 64 << 10,
    OUR_HANDLER_BYTES = 2 << 10,
    THEIR_HANDLER_BYTES = 16 << 10,
    MINIMUM_SIGNAL_STACK_ENTRY = 51, /* AT_MINSIGSTKSZ */
};

static const stack_t no_stack = {.ss_flags = SS_DISABLE};

static int kernel_sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)syscall(SYS_sigaltstack, stack, old);
}

bool signal_stacks_is_on_ours(const struct signal_stacks *stacks, const void *address)
{
    return stacks->ours && (uintptr_t)address - (uintptr_t)stacks->ours < OUR_STACK_BYTES;
}

static bool is_ours(const struct signal_stacks *stacks, const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stacks->ours && stack->ss_sp == stacks->ours;
}

static char *map_stack(void)
{
    char *guard = mmap(NULL, GUARD_BYTES + OUR_STACK_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    if (!mprotect(guard + GUARD_BYTES, OUR_STACK_BYTES, PROT_READ | PROT_WRITE))
        return guard + GUARD_BYTES;
    munmap(guard, GUARD_BYTES + OUR_STACK_BYTES);
    return NULL;
}

static bool set_ours(struct signal_stacks *stacks)
{
    if (!stacks->ours)
        stacks->ours = map_stack();
    return stacks->ours && !kernel_sigaltstack(&(stack_t){.ss_sp = stacks->ours, .ss_size = OUR_STACK_BYTES}, NULL);
}

bool signal_stacks_prepare(struct signal_stacks *stacks, bool may_hide)
{
    stack_t current = no_stack;
    kernel_sigaltstack(NULL, &current);
    stacks->shared = (stack_t){0};
    if (is_ours(stacks, &current))
        return true;
    stacks->hidden = (stack_t){0};
    if (current.ss_flags & SS_DISABLE)
        return set_ours(stacks);
    /* The flag SS_AUTODISARM is for handlers that switch to other work, and meanwhile need their frame kept. */
    if (may_hide && !current.ss_flags && !stacks->in_handler) {
        stacks->hidden = current;
        if (set_ours(stacks))
            return true;
        stacks->hidden = (stack_t){0};
    }
    stacks->shared = current;
    return true;
}

bool signal_stacks_have_room(const struct signal_stacks *stacks)
{
    size_t frame_bytes = (size_t)max64((int64_t)getauxval(MINIMUM_SIGNAL_STACK_ENTRY), 4 * KIB);
    return !stacks->shared.ss_size ||
           stacks->shared.ss_size >= 2 * frame_bytes + OUR_HANDLER_BYTES + THEIR_HANDLER_BYTES;
}

int signal_stacks_sigaltstack(const struct signal_stacks *stacks, const stack_t *stack, stack_t *old)
{
    int result = kernel_sigaltstack(stack, old);
    if (!result && old && stacks && is_ours(stacks, old))
        *old = stacks->hidden.ss_size ? stacks->hidden : no_stack;
    return result;
}

void signal_stacks_enter_handler(struct signal_stacks *stacks)
{
    kernel_sigaltstack(&stacks->hidden, NULL);
    stacks->shared = stacks->hidden;
    stacks->hidden = (stack_t){0};
    stacks->in_handler = true;
}

void signal_stacks_leave_handler(struct signal_stacks *stacks, stack_t hidden)
{
    *stacks = (struct signal_stacks){stacks->ours, hidden};
    set_ours(stacks);
}

void signal_stacks_release(struct signal_stacks *stacks)
{
    stack_t current;
    /* If the kernel will not let go of our stack, then no other thread can have it. */
    bool is_stuck = !kernel_sigaltstack(NULL, &current) && is_ours(stacks, &current) &&
                    kernel_sigaltstack(stacks->hidden.ss_size ? &stacks->hidden : &no_stack, NULL);
    *stacks = (struct signal_stacks){is_stuck ? NULL : stacks->ours};
}
