/*
 * The memory that one process of the program shares with the sampler in "clprof run". docs/sampling.md shows the way
 * that a sample takes. The library creates the channel, and hands it over through a socket.
 *
 * Either side may die or stall at any moment, so neither holds a lock, and each checks what it reads.
 */
#pragma once

#include "core/python/python.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Names the sampler's socket. */
#define SAMPLER_VARIABLE "_CLPROF_SAMPLER"

enum {
    CHANNEL_THREADS = 1024,
    CHANNEL_SNAPSHOTS = 64,
    UNTHINNED_SNAPSHOTS = 16, /* while more are waiting, only some are taken */
    SNAPSHOT_STACK_BYTES = 64 << 10,
    MOST_PYTHON_FRAMES = 256,
    MOST_PYTHON_SYMBOLS = 8,
    CHANNEL_FACT_BYTES = 256 << 10,
    LONGEST_FACT_BYTES = 2048,
};

/* Registers go by their numbers in DWARF. The program counter has the number of the return address on x86-64. */
#ifdef __aarch64__
enum { REGISTER_FP = 29, REGISTER_RETURN = 30, REGISTER_SP = 31, REGISTER_PC = 32, REGISTERS };
#else
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, REGISTER_PC = 16, REGISTERS };
#endif

/* A function may keep data this far below its stack pointer. */
enum { RED_ZONE_BYTES = 128 };

/* A thread of the program's own, and not of a driver or of clprof. */
struct channel_thread {
    _Atomic int32_t id;         /* 0 in a free row */
    _Atomic bool calls_opencl;  /* or it is the main thread, and no thread has called yet */
    _Atomic uint64_t chunk_ref; /* the address of its log's pointer to its `struct chunk`, or 0 */
};

enum snapshot_stage { SNAPSHOT_FREE, SNAPSHOT_WRITING, SNAPSHOT_READY };

/* A running thread, as its signal handler found it. */
struct thread_snapshot {
    int32_t thread_row, thread, python_frame_count, stack_bytes;
    int64_t time_ns, weight_ns, open_call;
    uint64_t registers[REGISTERS], stack_address;
    struct python_frame python_frames[MOST_PYTHON_FRAMES];
    uint8_t stack[SNAPSHOT_STACK_BYTES];
};

struct channel {
    /* The library sets these before it hands the channel over. */
    int64_t pid;      /* as the process knows it */
    uint64_t address; /* of the channel, in the process */
    int64_t clock_origin_ns, interval_ns;
    uint64_t library_start, library_end; /* the library's code */
    uint64_t unseen_start, unseen_end;   /* the part of it that only passes the program's own calls on */

    /* The library sets these later. The symbols are those that python_open() asks for, and PYTHON_EVAL_FUNCTION. */
    _Atomic bool has_python, has_session;
    struct python_symbol {
        char name[32];
        uint64_t address;
    } python_symbols[MOST_PYTHON_SYMBOLS];
    _Atomic int32_t unloads;     /* how often it has unloaded a library */
    _Atomic int32_t thread_rows; /* no later row was ever used */

    /* The sampler sets these. */
    _Atomic bool is_closed;       /* it wants no more snapshots. The library sets this too, at the end. */
    _Atomic bool uses_io_uring;   /* see preload/sampling/io_uring_watch.h, which sets this too */
    _Atomic int32_t stride;       /* it wants one in so many; 0 is 1 */
    _Atomic int64_t caught_up_ns; /* every sample from before this time is in `facts` */

    /* Both sides count bytes from the start, and `facts` holds the latest. Each fact follows its uint16_t length. */
    _Atomic uint64_t facts_written, facts_read;
    _Atomic uint8_t stages[CHANNEL_SNAPSHOTS];

    struct channel_thread threads[CHANNEL_THREADS];
    uint8_t facts[CHANNEL_FACT_BYTES];
    struct thread_snapshot snapshots[CHANNEL_SNAPSHOTS];
};

/*
 * The sampler comes for snapshots at random, on average this often and never more than half as late again. Waking up is
 * most of what it costs, so it comes less often as a run goes on.
 */
static inline int64_t longest_round_interval_ns(int64_t run_ns)
{
    return clamp64(run_ns / 50, 10 * MILLISECOND, 20 * MILLISECOND);
}

/* The socket is in the abstract namespace, so it leaves no file. Returns the length of the address. */
static inline socklen_t sampler_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = (size_t)min64((int64_t)strlen(name), sizeof address->sun_path - 1);
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* The one message on the socket: the channel's size, which differs between releases, and its descriptor. */
struct handover_message {
    uint64_t channel_bytes;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static inline struct msghdr *handover_prepare(struct handover_message *message)
{
    *message = (struct handover_message){.data = {&message->channel_bytes, sizeof message->channel_bytes}};
    message->header = (struct msghdr){.msg_iov = &message->data,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
    return &message->header;
}
