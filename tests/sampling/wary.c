/* Programs that would notice a careless sampler. scenario.h says how to run one. */
#include "tests/sampling/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <ucontext.h>

static volatile sig_atomic_t received[NSIG];

static void count_signal(int which)
{
    received[which]++;
}

static long interruptions;

IN_PLACE void check_wait(long result, int64_t began_ns, int64_t least_ns)
{
    interruptions += (result < 0 && errno == EINTR) || now_ns() - began_ns < least_ns;
}

/* A poll() of many descriptors spends long in the kernel before it sleeps, which is where a tick would do harm. */
APART void sleeps(void)
{
    enum { SHORT_NS = 20000 };
    int ends[2], timer = timerfd_create(CLOCK_MONOTONIC, 0), events = epoll_create1(0);
    struct pollfd many[500];
    if (pipe(ends))
        exit(1);
    for (size_t i = 0; i < sizeof many / sizeof *many; i++)
        many[i] = (struct pollfd){ends[0], POLLIN};
    struct timespec brief = {0, SHORT_NS};
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    for (long round = 0, end_ns = cpu_ns() + number * MILLISECOND; cpu_ns() < end_ns; round++) {
        struct epoll_event event;
        uint64_t expiries;
        int64_t began_ns = now_ns();
        check_wait(nanosleep(&brief, NULL), began_ns, SHORT_NS);
        for (int i = 0; i < 20; i++)
            check_wait(poll(many, sizeof many / sizeof *many, 0), began_ns, 0);
        began_ns = now_ns();
        check_wait(ppoll(many, sizeof many / sizeof *many, &brief, &none), began_ns, SHORT_NS);
        began_ns = now_ns();
        check_wait(epoll_wait(events, &event, 1, round % 16 == 0), began_ns, round % 16 ? 0 : MILLISECOND);
        began_ns = now_ns();
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value = brief}, NULL);
        check_wait(read(timer, &expiries, sizeof expiries), began_ns, SHORT_NS);
        began_ns = now_ns();
        interruptions += sigtimedwait(&all, NULL, &brief) > 0;
        check_wait(-1, began_ns, SHORT_NS);
    }
    printf("%ld interruptions\n", interruptions);
}

/* Shows that the loop above does notice a timer on the wall clock. */
static void sleeps_with_alarm(void)
{
    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 4000}, {0, 4000}}, NULL);
    sleeps();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

APART int open_ring(__typeof__(syscall) *call)
{
    struct io_uring_params parameters = {0};
    int ring = (int)call(SYS_io_uring_setup, 4, &parameters);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        exit(SKIPPED);
    return ring;
}

APART void wait_for_ring(__typeof__(syscall) *call, int ring)
{
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t) & (struct timespec){0}};
    unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    for (int64_t end_ns = cpu_ns() + number * MILLISECOND; cpu_ns() < end_ns;)
        for (int i = 0; i < 100; i++)
            check_wait(call(SYS_io_uring_enter, ring, 0, 1, flags, &wait, sizeof wait), 0, 0);
    printf("%ld interruptions\n", interruptions);
}

static void ring_by_libc(void)
{
    wait_for_ring(syscall, open_ring(syscall));
}

/* Like liburing, which makes the calls in assembler, this goes through no slot that the library could fill. */
static void ring_directly(void)
{
    __typeof__(syscall) *call = dlsym(RTLD_NEXT, "syscall");
    wait_for_ring(call, open_ring(call));
}

static void ring_directly_later(void)
{
    __typeof__(syscall) *call = dlsym(RTLD_NEXT, "syscall");
    int ring = open_ring(call);
    /* Once the test sees this thread, the sampler has looked at the process. */
    start_thread(wait_for_ever, "idle", 0);
    await_go();
    burn(20);
    wait_for_ring(call, ring);
}

static void print_signals(const char *title, const sigset_t *set)
{
    printf("%s:", title);
    for (int which = 1; which < NSIG; which++)
        if (sigismember(set, which) == 1)
            printf(" %d", which);
    puts("");
}

static void *print_signal_state(void *unused)
{
    sigset_t set;
    stack_t stack;
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    print_signals("blocked", &set);
    sigpending(&set);
    print_signals("pending", &set);
    sigemptyset(&set);
    for (int which = 1; which < NSIG; which++) {
        struct sigaction action;
        if (!sigaction(which, NULL, &action) && action.sa_handler != SIG_DFL)
            sigaddset(&set, which);
    }
    print_signals("handled", &set);
    sigaltstack(NULL, &stack);
    printf("signal stack: %zu bytes, flags %d\n", stack.ss_size, stack.ss_flags);
    return unused;
}

APART void with_all_blocked(void)
{
    burn(60);
}

/* The C library tells every thread of setuid() and of a cancellation by signals of its own. */
static void signals(void)
{
    print_signal_state(NULL);
    pthread_join(start_thread(print_signal_state, "printer", 0), NULL);
    for (int which = 1; which < NSIG; which++)
        signal(which, count_signal);
    pthread_t waiter = start_thread(wait_for_ever, "waiter", 0);
    burn(60);
    printf("setuid: %d\n", setuid(getuid()));
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    with_all_blocked();
    print_signal_state(NULL);
    for (int which = 1; which < NSIG; which++)
        if (received[which])
            printf("received %d\n", which);
    signal(SIGPROF, count_signal);
    sigemptyset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 10000}}, NULL);
    burn(60);
    printf("its own profiling signals: %d\n", received[SIGPROF]);
}

/* It calls nothing, and so needs no stack. */
APART void spin_in_place(void)
{
    for (rounds_left = 100000000; rounds_left; rounds_left--)
        ;
}

/* It leaves less room than the kernel needs to deliver any signal. */
static void *fill_stack(void *unused)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t bytes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    volatile char *filler = __builtin_alloca((size_t)((char *)__builtin_frame_address(0) - (char *)lowest) - 600);
    *filler = 0;
    spin_in_place();
    return *filler ? NULL : unused;
}

static void full_stack(void)
{
    pthread_join(start_thread(fill_stack, "full", PTHREAD_STACK_MIN), NULL);
}

APART void in_fiber(void)
{
    spin_in_place();
    rounds_left = 0;
}

static void run_fiber_near(void *address)
{
    enum { PAGE = 1 << 16 };
    static ucontext_t home, away;
    char *pages = mmap(address, 3 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
    getcontext(&away);
    /* The stack has no room for a signal, or else nothing can be read just above it. */
    away.uc_stack = (stack_t){.ss_sp = pages + PAGE, .ss_size = address ? PAGE : 512};
    away.uc_link = &home;
    makecontext(&away, in_fiber, 0);
    swapcontext(&home, &away);
}

static void fiber(void)
{
    run_fiber_near(NULL);
}

static char *handler_ran_at;

static void note_stack(int which)
{
    (void)which;
    handler_ran_at = __builtin_frame_address(0);
}

APART void with_signal_stack(void)
{
    burn(60);
}

APART void after_signal_stack(void)
{
    burn(60);
}

static void signal_stack(void)
{
    size_t bytes = (size_t)number;
    char *memory = malloc(bytes);
    stack_t seen;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_stack, .sa_flags = SA_ONSTACK}, NULL);
    if (sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = bytes}, &seen))
        exit(SKIPPED);
    printf("before: %d\n", seen.ss_flags);
    with_signal_stack();
    raise(SIGUSR1);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen);
    printf("its own: %d, used: %d\n", seen.ss_sp == memory, (size_t)(handler_ran_at - memory) < bytes);
    free(memory);
    after_signal_stack();
}

static stack_t own_stack;
static sigjmp_buf way_out;
static void *caller_of_raise;

static void print_whereabouts(const char *title)
{
    stack_t by_libc, by_kernel;
    sigaltstack(NULL, &by_libc);
    syscall(SYS_sigaltstack, NULL, &by_kernel);
    printf("%s: on it %d, flags %d, the kernel agrees %d\n", title,
           (size_t)((char *)&by_libc - (char *)own_stack.ss_sp) < own_stack.ss_size, by_libc.ss_flags,
           by_kernel.ss_sp == own_stack.ss_sp);
}

static void inner_handler(int which)
{
    (void)which;
    print_whereabouts("inner");
}

APART void outer_handler(int which, siginfo_t *cause, void *context)
{
    void *frames[32];
    int count = backtrace(frames, 32), found = 0;
    for (int i = 0; i < count; i++)
        found += frames[i] == caller_of_raise;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    print_signals("blocked", &mask);
    burn(60);
    raise(SIGUSR2);
    print_whereabouts("outer");
    printf("signal %d, %d, backtrace %d\n", which, cause->si_signo, found);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGWINCH);
}

static void leaving_handler(int which)
{
    print_whereabouts("leaving");
    siglongjmp(way_out, which);
}

APART void after_leaving(void)
{
    burn(60);
}

/* What handlers that ask for the program's signal stack find there. */
APART void handlers(void)
{
    caller_of_raise = __builtin_return_address(0);
    own_stack = (stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
    sigaltstack(&own_stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = outer_handler, .sa_flags = SA_ONSTACK | SA_SIGINFO}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    raise(SIGUSR1);
    raise(SIGBUS);
    struct sigaction old;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = leaving_handler, .sa_flags = SA_ONSTACK}, &old);
    printf("old action %d, flags %d\n", old.sa_handler == inner_handler, old.sa_flags & (SA_SIGINFO | SA_ONSTACK));
    for (volatile int i = 0; i < 2; i++)
        if (!sigsetjmp(way_out, 1))
            raise(SIGUSR2);
    after_leaving();
    printf("old handler %d\n", signal(SIGUSR2, SIG_DFL) == leaving_handler);
}

/* As a crash handler does whose destructor frees the stack and leaves it set. */
APART void freed_signal_stack(void)
{
    stack_t stack = {.ss_size = 1 << 17};
    stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_stack, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    mprotect(stack.ss_sp, stack.ss_size, PROT_NONE);
    burn(60);
}

/* As some crash handlers do, with any flags. The program is sound for as long as no signal uses that stack. */
APART void set_local_signal_stack(void)
{
    char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack, .ss_flags = (int)number}, NULL);
}

APART void guard_locals(void)
{
    volatile char locals[1 << 17];
    for (size_t i = 0; i < sizeof locals; i++)
        locals[i] = 1;
    burn(100);
    for (size_t i = 0; i < sizeof locals; i++)
        if (locals[i] != 1)
            _exit(1);
}

static void small_signal_stack(void)
{
    static char stack[1 << 14];
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack, .ss_flags = (int)number}, NULL))
        exit(SKIPPED);
    with_signal_stack();
}

static void stale_signal_stack(void)
{
    set_local_signal_stack();
    guard_locals();
}

static void fiber_below_stack(void)
{
    run_fiber_near((char *)__builtin_frame_address(0) - (512 << 20));
}

/* The kernel laid out the address space for the limit that the program began with. */
static void raises_stack_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    if (limit.rlim_cur > 256 << 20 || setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 30, limit.rlim_max}))
        exit(SKIPPED);
    run_in_child(fiber_below_stack);
}

static void *end_at_once(void *unused)
{
    return unused;
}

APART void *last_thread(void *unused)
{
    burn(100);
    return unused;
}

static void short_threads(void)
{
    for (long i = 0; i < number; i++)
        pthread_join(start_thread(end_at_once, "short", 0), NULL);
    pthread_join(start_thread(last_thread, "last", 0), NULL);
}

/* A tick that comes during exec() must not kill the next program, which has no handler yet. */
static void replace_self(char **argv)
{
    char left[32];
    snprintf(left, sizeof left, "%ld", number - 1);
    execv("/proc/self/exe", (char *[]){argv[0], argv[1], left, NULL});
    exit(1);
}

APART void execs(void)
{
    burn(100);
}
int main(int argc, char **argv)
{
    const struct scenario list[] = {{NAMED(sleeps)},
                                    {NAMED(sleeps_with_alarm)},
                                    {NAMED(ring_by_libc)},
                                    {NAMED(ring_directly)},
                                    {NAMED(ring_directly_later)},

                                    {NAMED(handlers)},
                                    {NAMED(freed_signal_stack)},
                                    {NAMED(signals)},
                                    {NAMED(full_stack)},
                                    {NAMED(fiber)},
                                    {NAMED(signal_stack)},
                                    {NAMED(stale_signal_stack)},
                                    {NAMED(small_signal_stack)},
                                    {NAMED(raises_stack_limit)},
                                    {NAMED(short_threads)},
                                    {NAMED(execs)},
                                    {0}};
    const struct scenario *scenario = choose_scenario(list, argc, argv);
    if (scenario->run == execs && number)
        replace_self(argv);
    device = open_device(1000);
    run_kernel();
    scenario->run();
    run_kernel();
    return 0;
}
