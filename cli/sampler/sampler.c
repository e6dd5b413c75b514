#include "cli/sampler/sampler.h"

#include "cli/common/cli.h"
#include "cli/common/source_lines.h"
#include "cli/sampler/code_file.h"
#include "cli/sampler/surely.h"
#include "cli/sampler/target.h"
#include "core/base/hash.h"
#include "core/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The sampler's share of one CPU for each that it may run on. Past that it takes fewer samples. */
#define LOAD_PER_CPU 0.02
#define HIGHEST_LOAD 0.5
#define LOAD_PERIOD_NS (250 * MILLISECOND)
#define LOAD_AIM 0.8 /* of that share */
enum { HIGHEST_STRIDE = 64, STEEPEST_STEP = 4 };

static struct {
    int listener, stop_event;
    pthread_t thread, main_thread;
    bool is_running;
    LIST(int) connections; /* whose message is yet to come */
    LIST(struct target *) targets;
    struct {
        int64_t since_ns, cpu_ns, in_rounds_ns;
        int32_t stride;
        double allowed;
    } load;
} sampler = {.listener = -1, .load.stride = 1};

void sampler_listen(void)
{
    char name[64] = "clprof-";
    make_uuid(name + strlen(name));
    struct sockaddr_un address;
    socklen_t length = sampler_address(name, &address);
    sampler.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sampler.listener >= 0 && !bind(sampler.listener, (struct sockaddr *)&address, length) &&
        !listen(sampler.listener, SOMAXCONN)) {
        setenv(SAMPLER_VARIABLE, name, true);
        return;
    }
    say("stacks are not sampled: cannot open a local socket: %s", strerror(errno));
    unsetenv(SAMPLER_VARIABLE);
    close(sampler.listener);
    sampler.listener = -1;
}

/* NULL unless it is a channel of this release, which cannot shrink under us. */
static struct channel *map_channel(struct handover_message *message)
{
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message->header);
    int memory;
    if (!rights || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof memory))
        return NULL;
    memcpy(&memory, CMSG_DATA(rights), sizeof memory);
    struct stat file;
    int seals = fcntl(memory, F_GET_SEALS);
    bool is_sound = message->channel_bytes == sizeof(struct channel) && seals > 0 && seals & F_SEAL_SHRINK &&
                    !fstat(memory, &file) && file.st_size == sizeof(struct channel);
    void *channel =
        is_sound ? mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0) : MAP_FAILED;
    close(memory);
    return channel == MAP_FAILED ? NULL : channel;
}

static void close_target(size_t index, const char *problem)
{
    struct target *target = sampler.targets.items[index];
    sampler.targets.items[index] = sampler.targets.items[--sampler.targets.count];
    target_close(target, problem);
}

/* False if the message has not come yet. Anyone on this host can connect, so other users are turned away. */
static bool receive_channel(int connection)
{
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        (peer.uid != geteuid() && geteuid()))
        return true;
    struct handover_message message;
    ssize_t received = recvmsg(connection, handover_prepare(&message), MSG_CMSG_CLOEXEC);
    struct channel *channel = received > 0 ? map_channel(&message) : NULL;
    if (!channel)
        return received >= 0 || errno != EAGAIN;
    /* A process that has become another program comes again. */
    for (size_t i = sampler.targets.count; i-- > 0;)
        if (target_pid(sampler.targets.items[i]) == peer.pid)
            close_target(i, NULL);
    struct target *target = target_open(peer.pid, channel);
    if (target)
        surely(list_add(&sampler.targets, target));
    return true;
}

static void receive_channels(void)
{
    size_t kept = 0;
    list_each(connection, &sampler.connections)
        if (receive_channel(*connection))
            close(*connection);
        else
            sampler.connections.items[kept++] = *connection;
    sampler.connections.count = kept;
}

/* False if there are more that cannot be accepted, as when we are out of descriptors. */
static bool accept_connections(void)
{
    for (int connection; (connection = accept4(sampler.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        surely(list_add(&sampler.connections, connection));
    return errno == EAGAIN;
}

static double allowed_load(void)
{
    cpu_set_t cpus;
    double allowed =
        sched_getaffinity(0, sizeof cpus, &cpus) ? HIGHEST_LOAD : LOAD_PER_CPU * max64(CPU_COUNT(&cpus), 2);
    return allowed < HIGHEST_LOAD ? allowed : HIGHEST_LOAD;
}

/* Looking a new address up is left out, since that is soon over, and a short run needs every sample. */
static void adapt_stride(int64_t now_ns)
{
    /* A period ends early once it has used the share of two. The CPU time takes a system call, so it is read last. */
    bool is_over = now_ns - sampler.load.since_ns >= LOAD_PERIOD_NS;
    if (!is_over && (double)sampler.load.in_rounds_ns / sampler.load.allowed < 2 * LOAD_PERIOD_NS)
        return;
    int64_t cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - code_files_lookup_ns();
    double needed_ns = (double)(cpu_ns - sampler.load.cpu_ns) / sampler.load.allowed;
    if (!is_over && needed_ns < 2 * LOAD_PERIOD_NS)
        return;
    double excess = needed_ns / (double)max64(now_ns - sampler.load.since_ns, 1);
    int64_t stride = sampler.load.stride, fitting = (int64_t)((double)stride * excess / LOAD_AIM) + 1;
    if (excess > 1 || fitting < stride)
        sampler.load.stride = (int32_t)clamp64(fitting, 1, min64(stride * STEEPEST_STEP, HIGHEST_STRIDE));
    sampler.load.since_ns = now_ns;
    sampler.load.cpu_ns = cpu_ns;
    sampler.load.in_rounds_ns = 0;
}

/* Takes in new processes meanwhile. False if it is time to stop. */
static bool wait_for_round(int64_t due_ns)
{
    struct pollfd sources[] = {{sampler.stop_event, POLLIN}, {sampler.listener, POLLIN}};
    for (nfds_t count = LENGTH(sources);;) {
        bool has_work = sampler.targets.count || sampler.connections.count || count < LENGTH(sources);
        struct timespec left = to_timespec(max64(due_ns - read_clock_ns(CLOCK_MONOTONIC), 0));
        int ready = ppoll(sources, count, has_work ? &left : NULL, NULL);
        if (ready > 0 && sources[0].revents)
            return false;
        if (ready > 0 && !accept_connections())
            count = 1;
        if (!ready || read_clock_ns(CLOCK_MONOTONIC) >= due_ns)
            return true;
    }
}

static int64_t round_interval_ns(void)
{
    int64_t interval_ns = sampler.targets.count ? INT64_MAX : longest_round_interval_ns(0);
    list_each(target, &sampler.targets)
        interval_ns = min64(interval_ns, target_round_interval_ns(*target));
    return interval_ns;
}

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

/* libdw reads files that may be damaged, or cut short as it reads. The program would die with the command. */
static void on_fault(int number, siginfo_t *cause, void *context)
{
    (void)context;
    if (cause->si_code <= 0 && cause->si_pid != getpid()) {
        pthread_kill(sampler.main_thread, number);
        return;
    }
    static const char message[] = "clprof: the sampler has failed, so stacks are sampled no further\n";
    (void)!write(STDERR_FILENO, message, strlen(message));
    list_each(target, &sampler.targets)
        target_abandon(*target);
    close(sampler.listener);
    for (;;)
        pause();
}

static void survive_faults(void)
{
    static char stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH(faults); i++) {
        sigaction(faults[i], &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
        sigaddset(&set, faults[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* From Linux 6.12, a thread that asks for short turns gets a busy CPU sooner, though no larger share of it. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = 100 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run_rounds(void *unused)
{
    pthread_setname_np(pthread_self(), "sampler");
    ask_for_short_turns();
    /* With slack, our timer would fire together with the program's, just as its sleeps end. */
    prctl(PR_SET_TIMERSLACK, 1);
    survive_faults();
    sampler.load.allowed = allowed_load();
    for (uint64_t count = 0;; count++) {
        /* Rounds at a steady pace could keep step with a loop of the program's. */
        int64_t interval_ns = round_interval_ns();
        int64_t pause_ns = interval_ns / 2 + (int64_t)hash_below(count, (uint64_t)interval_ns);
        int64_t planned_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) + pause_ns, now_ns = read_clock_ns(CLOCK_MONOTONIC);
        if (!wait_for_round(now_ns + pause_ns))
            break;
        receive_channels();
        now_ns = read_clock_ns(CLOCK_MONOTONIC);
        adapt_stride(now_ns);
        for (size_t i = sampler.targets.count; i-- > 0;)
            if (!target_sample(sampler.targets.items[i], (struct round){planned_ns, interval_ns, sampler.load.stride}))
                close_target(i, NULL);
        sampler.load.in_rounds_ns += read_clock_ns(CLOCK_MONOTONIC) - now_ns;
    }
    close(sampler.listener);
    while (sampler.targets.count)
        close_target(0, "clprof run ended before the process did");
    return unused;
}

void sampler_start(void)
{
    if (sampler.listener < 0)
        return;
    source_stay_offline();
    /* Each process takes a few descriptors, and so does each thread that calls OpenCL. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    sampler.main_thread = pthread_self();
    sampler.stop_event = eventfd(0, EFD_CLOEXEC);
    sampler.is_running = sampler.stop_event >= 0 && !pthread_create(&sampler.thread, NULL, run_rounds, NULL);
    if (sampler.is_running)
        return;
    say("stacks are not sampled: cannot start a thread");
    close(sampler.listener);
}

void sampler_stop(void)
{
    if (!sampler.is_running)
        return;
    eventfd_write(sampler.stop_event, 1);
    /* It may have failed, or be in the middle of a large debug file. */
    struct timespec deadline = to_timespec(read_clock_ns(CLOCK_REALTIME) + 200 * MILLISECOND);
    pthread_timedjoin_np(sampler.thread, NULL, &deadline);
}
