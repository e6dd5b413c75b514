/*
 * What host.c and wary.c share. Each is run as PROGRAM SCENARIO [NUMBER], and launches one kernel first and one last,
 * so the device waits for all that lies between.
 */
#pragma once

#include "tests/sampling/common.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, SKIPPED = 77 };

static struct device device;
static long number;

/* A store to this after a call keeps the compiler from making the call a jump. */
static volatile int rounds_left;

IN_PLACE int64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

/* By the thread's own CPU time, so that it is sure of its ticks however busy the machine is. */
IN_PLACE void burn(int64_t milliseconds)
{
    for (int64_t end_ns = cpu_ns() + milliseconds * MILLISECOND; cpu_ns() < end_ns;)
        compute_for(100000);
}

static void run_kernel(void)
{
    start_kernel(device);
    clFinish(device.queue);
}

static pthread_t start_thread(void *(*function)(void *), const char *name, size_t stack_bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    if (pthread_create(&thread, &attributes, function, NULL))
        exit(1);
    pthread_setname_np(thread, name);
    return thread;
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* Blocks until the test writes to the pipe "go". */
APART void await_go(void)
{
    char byte;
    int fd = open("go", O_RDONLY);
    if (read(fd, &byte, 1) < 0)
        exit(1);
    close(fd);
}

static void run_in_child(void (*function)(void))
{
    if (!fork()) {
        device = open_device(1000);
        run_kernel();
        function();
        run_kernel();
        exit(0);
    }
    int status;
    if (wait(&status) < 0 || status)
        exit(1);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define NAMED(function) .name = #function, .run = function

/* The list ends with an empty row. Returns the row that the arguments name, or exits. */
static const struct scenario *choose_scenario(const struct scenario *list, int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (; argc > 1 && list->name; list++)
        if (!strcmp(argv[1], list->name))
            return list;
    exit(2);
}
