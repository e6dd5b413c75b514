#include "preload/sampling/handover.h"

#include "preload/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The linker provides these: where this library begins and where its code ends, and the bounds of a section. */
extern INTERNAL const char __ehdr_start[], etext[];           // NOLINT(bugprone-reserved-identifier)
extern INTERNAL const char __start_unseen[], __stop_unseen[]; // NOLINT(bugprone-reserved-identifier)

EARLY struct channel *_Atomic sampling_channel;
static EARLY pid_t owner, sampler;

/* Stacks hold the program's data, so they go to no other user. */
static bool connect_to_sampler(int connection, const char *name)
{
    struct sockaddr_un address;
    struct ucred peer;
    socklen_t length = sampler_address(name, &address);
    if (connect(connection, (struct sockaddr *)&address, length) ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return false;
    sampler = peer.pid;
    return peer.uid == geteuid() || peer.uid == 0;
}

/* Its pages take memory only once they are written. */
static struct channel *map_channel(int memory)
{
    /* Past the limit on file sizes, ftruncate() would raise a signal. The seal saves the sampler from SIGBUS. */
    struct rlimit limit;
    if (memory < 0 || getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(struct channel) ||
        ftruncate(memory, sizeof(struct channel)) || fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK))
        return NULL;
    struct channel *channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    return channel == MAP_FAILED ? NULL : channel;
}

static bool send_channel(int connection, int memory)
{
    struct handover_message message;
    struct msghdr *header = handover_prepare(&message);
    struct cmsghdr *rights = (struct cmsghdr *)message.control;
    message.channel_bytes = sizeof(struct channel);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &memory, sizeof memory);
    return sendmsg(connection, header, MSG_NOSIGNAL) > 0;
}

static const char *share_channel(int connection, int64_t interval_ns)
{
    int memory = memfd_create("clprof-samples", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct channel *channel = map_channel(memory);
    if (channel) {
        channel->pid = owner;
        channel->address = (uintptr_t)channel;
        channel->clock_origin_ns = host_clock.origin_ns;
        channel->interval_ns = interval_ns;
        channel->library_start = (uintptr_t)__ehdr_start;
        channel->library_end = (uintptr_t)etext;
        channel->unseen_start = (uintptr_t)__start_unseen;
        channel->unseen_end = (uintptr_t)__stop_unseen;
        if (send_channel(connection, memory))
            sampling_channel = channel;
        else
            munmap(channel, sizeof *channel);
    }
    if (memory >= 0)
        close(memory);
    return sampling_channel ? NULL : "the process cannot share memory with clprof run";
}

const char *handover_channel(const char *sampler_name, int64_t interval_ns)
{
    owner = getpid();
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const char *problem = connection >= 0 && connect_to_sampler(connection, sampler_name)
                              ? share_channel(connection, interval_ns)
                              : "clprof run has ended, or is on another host, in another container or another user's";
    if (connection >= 0)
        close(connection);
    return problem;
}

struct channel *handover_own_channel(void)
{
    return sampling_channel && getpid() == owner ? sampling_channel : NULL;
}

bool handover_sampler_lives(void)
{
    /* From within another namespace, the sampler has no number. */
    return !sampler || !kill(sampler, 0) || errno != ESRCH;
}

void handover_forget(void)
{
    struct channel *channel = atomic_exchange(&sampling_channel, NULL);
    if (channel)
        munmap(channel, sizeof *channel);
}
