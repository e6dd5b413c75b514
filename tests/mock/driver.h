/*
 * A driver with no device behind it. objects.c has the platform and its plain objects. One more file adds queues:
 * scripted.c for most tests, gpu/queues.c for a simulated GPU, or bench/idle_queues.c for a driver that does no work.
 * Any thread.
 */
#pragma once

#include "preload/driver/info.h"

#include <stdlib.h>

/* A query on a context: how many events exist. */
#define MOCK_LIVE_EVENTS 0x7f00
/* A query on an event: its START, by CLOCK_MONOTONIC_RAW. */
#define MOCK_TRUE_START 0x7f01

struct object {
    const cl_icd_dispatch *dispatch;
    _Atomic int references;
};

struct _cl_context {
    struct object object;
    _Atomic int live_events;
};

struct _cl_mem {
    struct object object;
    cl_context context;
    cl_mem parent;
    cl_mem_flags flags;
    size_t size;
    char *bytes; /* made at the first map */
};

struct _cl_program {
    struct object object;
    cl_context context;
    char *options;
    bool has_failed;
};

/* Its second argument, if a cl_ulong, is how many nanoseconds a launch takes. */
struct _cl_kernel {
    struct object object;
    cl_program program;
    cl_ulong duration_ns;
    char name[];
};

/* A queue that begins with this needs no functions of its own for lists of properties, retaining and queries. */
struct queue_base {
    struct object object;
    cl_context context;
    cl_command_queue_properties flags;
    cl_queue_properties list[16];
    size_t list_bytes;
};

extern cl_icd_dispatch dispatch;
extern struct _cl_device_id the_device;

#define ANSWER(type, answer) answer_query(&(type){answer}, sizeof(type), room, value, size)
#define ANSWER_TEXT(text) answer_query(text, strlen(text) + 1, room, value, size)
#define INFO_PARAMETERS cl_uint name, size_t room, void *value, size_t *size
#define WAITS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define PASS_WAITS wait_count, wait_list, event

/* With one reference. Sets `*error`, if that is not NULL. */
void *new_object(size_t size, cl_int *error);
cl_int retain_object(void *object);

/* A queue of `size` bytes that starts with its struct queue_base. NULL if any of the `refused` flags is asked for. */
cl_command_queue allocate_queue(size_t size, cl_context context, cl_command_queue_properties flags,
                                cl_command_queue_properties refused, cl_int *error);

/* From the environment: MOCK_<name>, or 0. */
long setting(const char *name);

/* Whether MOCK_FAULT is this. */
bool has_fault(const char *fault);

/* Refuses bad arguments and a kernel named "refused", and crashes on one named "crashes". */
cl_int check_launch(cl_kernel kernel, cl_uint dimensions, const size_t *global);

/* The status with which a launch ends: an error for a kernel named "fails". */
cl_int outcome_of(cl_kernel kernel);

int64_t transfer_duration_ns(size_t size);

/* What a map of the buffer points to. */
char *bytes_of(cl_mem buffer);

/* The queues' file provides these. */
void add_queue_functions(cl_icd_dispatch *table);
void *find_extension(const char *name);
