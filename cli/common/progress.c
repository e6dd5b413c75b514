#include "cli/common/progress.h"

#include "core/base/base.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { BAR_COLUMNS = 40, FIRST_DRAWN_AFTER_US = 300000, DRAWN_EVERY_US = 100000, NOT_DRAWN = -1 };

static struct progress_span span = {0, 1};
static bool is_wanted, timer_runs;
static volatile sig_atomic_t percent, drawn_percent = NOT_DRAWN;

static void put(const char *text)
{
    (void)!write(STDERR_FILENO, text, strlen(text));
}

/* A signal handler may not use printf(). */
static void draw(int signal_number)
{
    (void)signal_number;
    if (percent == drawn_percent)
        return;
    drawn_percent = percent;
    char line[BAR_COLUMNS + sizeof "\r[] 99%"] = "\r[", *at = line + strlen(line);
    for (int column = 0; column < BAR_COLUMNS; column++)
        *at++ = column < percent * BAR_COLUMNS / 100 ? '#' : ' ';
    stpcpy(at, (char[]){']', ' ', (char)(percent < 10 ? ' ' : '0' + percent / 10), (char)('0' + percent % 10), '%', 0});
    int error = errno;
    put(line);
    errno = error;
}

void set_progress_span(struct progress_span next)
{
    span = next;
}

void show_progress(double share)
{
    percent = (sig_atomic_t)clamp64(round64(100 * (span.from + share * (span.to - span.from))), 0, 99);
    if (is_wanted)
        return;
    is_wanted = true;
    timer_runs = isatty(STDERR_FILENO) &&
                 !sigaction(SIGALRM, &(struct sigaction){.sa_handler = draw, .sa_flags = SA_RESTART}, NULL) &&
                 !setitimer(ITIMER_REAL,
                            &(struct itimerval){{.tv_usec = DRAWN_EVERY_US}, {.tv_usec = FIRST_DRAWN_AFTER_US}}, NULL);
}

void hide_progress(void)
{
    if (timer_runs)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (drawn_percent != NOT_DRAWN)
        put("\r\33[K");
    drawn_percent = NOT_DRAWN;
    is_wanted = timer_runs = false;
}
