/* The C library's functions for signals and _exit(), wrapped so that the program does not notice our handlers. */
#include "preload/os/fault_guard.h"
#include "preload/os/libc_signals.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fatal_signals.h"
#include "preload/sampling/handler_relay.h"
#include "preload/sampling/sampled_threads.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Our handler stands in for SIG_DFL both ways, since Python and LLVM restore the default and raise again. */
static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (fault_guard_has(number))
        return fault_guard_sigaction(action, old);
    struct sigaction ours = {.sa_handler = fatal_signals_handle, .sa_flags = SA_ONSTACK};
    bool to_default = fatal_signals_guards(number) && action && action->sa_handler == SIG_DFL;
    int result = libc_sigaction(number, to_default ? &ours : action, old);
    if (!result && old && old->sa_handler == fatal_signals_handle)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return handler_relay_sigaction(number, action, old, set_action);
}

static sighandler_t set_handler(enum libc_function function, int number, sighandler_t handler)
{
    if (fault_guard_has(number)) {
        struct sigaction old, action = {.sa_handler = handler,
                                        .sa_flags = function == LIBC_SIGNAL ? SA_RESTART : SA_RESETHAND | SA_NODEFER};
        return fault_guard_sigaction(&action, &old) ? SIG_ERR : handler_relay_hide(number, old.sa_handler);
    }
    sighandler_t (*set)(int, sighandler_t) = libc_function(function);
    sighandler_t old = set(number, fatal_signals_guards(number) && handler == SIG_DFL ? fatal_signals_handle : handler);
    return old == fatal_signals_handle ? SIG_DFL : handler_relay_hide(number, old);
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(LIBC_SIGNAL, number, handler);
}

/* What signal() compiles to under strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler) // NOLINT(bugprone-reserved-identifier)
{
    return set_handler(LIBC_SYSV_SIGNAL, number, handler);
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    return sampled_threads_sigaltstack(stack, old);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return fault_guard_sigmask(how, set, old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int error = fault_guard_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

EXPORTED void _exit(int status) // NOLINT(bugprone-reserved-identifier)
{
    ending_at_exit(END_QUICK_EXIT);
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORTED void _Exit(int status) // NOLINT(bugprone-reserved-identifier)
{
    _exit(status);
}
