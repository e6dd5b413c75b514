#include "preload/system.h"

#include "preload/clock.h"
#include "preload/guest.h"
#include "preload/sensors.h"
#include "preload/thread.h"

#include <fcntl.h>
#include <unistd.h>

size_t read_small_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : max64(read(fd, text, size - 1), 0);
    if (fd >= 0)
        close(fd);
    text[length] = '\0';
    return (size_t)length;
}

/* The `index`th word after `at`, as a number. */
static int64_t number_after(const char *at, int index)
{
    while (at && index-- > 0)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : UNMEASURED;
}

/* The program's threads, without ours. A main thread that has ended stays in the kernel's count as a zombie. */
static int64_t count_threads(void)
{
    enum { THREADS_AFTER_NAME = 18 };
    char text[1024];
    int ours;
    do {
        ours = count_quiet_threads();
        read_small_file("/proc/self/stat", text, sizeof text);
    } while (ours != count_quiet_threads());
    const char *after_name = strrchr(text, ')');
    int64_t threads = number_after(after_name, THREADS_AFTER_NAME);
    return threads == UNMEASURED ? UNMEASURED : threads - ours - (after_name[2] == 'Z');
}

static int64_t resident_bytes(void)
{
    char text[256];
    int64_t pages = read_small_file("/proc/thread-self/statm", text, sizeof text) ? number_after(text, 1) : UNMEASURED;
    return pages == UNMEASURED ? UNMEASURED : pages * sysconf(_SC_PAGESIZE);
}

void system_snapshot(void)
{
    if (!mode_records(mode_now(), MODE_SYSTEM))
        return;
    int64_t resident = resident_bytes(), threads = count_threads();
    record_fact(&(struct fact){FACT_SNAPSHOT, {read_clock_ns(CLOCK_PROCESS_CPUTIME_ID), resident, threads}});
    sensors_record();
}

bool system_only_our_threads_live(void)
{
    char text[1024];
    read_small_file("/proc/self/stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name && after_name[2] == 'Z' && count_threads() == 0;
}
