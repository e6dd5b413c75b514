#include "preload/sampling/handler_relay.h"

#include "core/samples/channel.h"
#include "preload/sampling/handover.h"
#include "preload/sampling/sampled_threads.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* A handler that takes only the number is not harmed by the other two. */
typedef void handler_fn(int number, siginfo_t *cause, void *context);

static EARLY _Atomic bool is_on;
static handler_fn *_Atomic handlers[NSIG];
static _Atomic bool wants_info[NSIG];

/*
 * Calls `function` with the stack pointer at `top`. makecontext() would do, but a crash handler's backtrace and an
 * exception could not get past it. Unwinders expect a change of stacks only at a frame that is marked as a signal's.
 */
INTERNAL void relay_call_on_stack(void *argument, void (*function)(void *), uintptr_t top);
#if defined(__x86_64__)
#define STACK_POINTER(machine) (machine).gregs[REG_RSP]
#define SWITCH_AND_CALL                                                                                                \
    "endbr64\n push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                                           \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n mov %rdx, %rsp\n call *%rsi\n"                                      \
    "leave\n .cfi_def_cfa %rsp, 8\n .cfi_restore %rbp\n ret\n"
#else
#define STACK_POINTER(machine) (machine).sp
#define SWITCH_AND_CALL                                                                                                \
    "hint 34\n stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"       \
    "mov x29, sp\n .cfi_def_cfa_register x29\n mov sp, x2\n blr x1\n"                                                  \
    "mov sp, x29\n ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n ret\n"
#endif
__asm__(".pushsection " UNSEEN_SECTION ", \"ax\"\n .balign 16\n .globl relay_call_on_stack\n"
        ".hidden relay_call_on_stack\n .type relay_call_on_stack, %function\n relay_call_on_stack:\n"
        ".cfi_startproc\n .cfi_signal_frame\n" SWITCH_AND_CALL
        ".cfi_endproc\n .size relay_call_on_stack, . - relay_call_on_stack\n .popsection");

struct delivery {
    handler_fn *handler;
    int number;
    siginfo_t *cause;
    void *context;
    uint64_t mask; /* that the handler runs with */
};

/* Unlike glibc's function, this takes in the timer's signal. Returns the old mask. */
static uint64_t set_mask(uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

UNSEEN static void call_handler(void *state)
{
    struct delivery *delivery = state;
    sampled_threads_enter_handler();
    set_mask(delivery->mask);
    delivery->handler(delivery->number, delivery->cause, delivery->context);
    delivery->mask = set_mask(UINT64_MAX);
}

/* Like the kernel, this starts at the top unless the thread was on that stack already. */
static uintptr_t find_top(const stack_t *stack, const ucontext_t *context)
{
    uintptr_t bottom = (uintptr_t)stack->ss_sp, sp = (uintptr_t)STACK_POINTER(context->uc_mcontext);
    return (sp - bottom <= stack->ss_size ? sp - RED_ZONE_BYTES : bottom + stack->ss_size) & ~(uintptr_t)15;
}

UNSEEN static void relay(int number, siginfo_t *cause, void *context)
{
    stack_t hidden = sampled_threads_hidden_stack(context);
    if (!hidden.ss_size) {
        handlers[number](number, cause, context);
        return;
    }
    /* While the thread is on one stack and the kernel has the other, a signal would overwrite what is in use. */
    struct delivery delivery = {handlers[number], number, cause, context, set_mask(UINT64_MAX)};
    relay_call_on_stack(&delivery, call_handler, find_top(&hidden, context));
    sampled_threads_leave_handler(hidden);
    set_mask(delivery.mask);
}

void handler_relay_start(void)
{
    is_on = true;
}

int handler_relay_sigaction(int number, const struct sigaction *action, struct sigaction *old,
                            __typeof__(sigaction) *set)
{
    if (!is_on || number <= 0 || number >= NSIG)
        return set(number, action, old);
    handler_fn *old_handler = handlers[number];
    bool old_wants_info = wants_info[number];
    struct sigaction relayed;
    if (action && action->sa_flags & SA_ONSTACK && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != relay) {
        relayed = *action;
        old_handler = atomic_exchange(&handlers[number], action->sa_sigaction);
        old_wants_info = atomic_exchange(&wants_info[number], (action->sa_flags & SA_SIGINFO) != 0);
        relayed.sa_sigaction = relay;
        relayed.sa_flags |= SA_SIGINFO;
        action = &relayed;
    }
    int result = set(number, action, old);
    if (!result && old && old->sa_sigaction == relay) {
        old->sa_sigaction = old_handler;
        old->sa_flags &= old_wants_info ? ~0 : ~SA_SIGINFO;
    }
    return result;
}

sighandler_t handler_relay_hide(int number, sighandler_t handler)
{
    return (void *)handler == (void *)relay ? (sighandler_t)(void *)handlers[number] : handler;
}
