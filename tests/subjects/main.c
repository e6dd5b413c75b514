#include "tests/subjects/subject.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names for the ends of a section
extern const struct scenario *const __start_scenarios[], *const __stop_scenarios[];

int main(int argc, char **argv)
{
    static struct rig rig;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct scenario *const *at = __start_scenarios; argc > 1 && at < __stop_scenarios; at++) {
        if (strcmp((*at)->name, argv[1]) != 0)
            continue;
        if (!(*at)->opens_rig)
            rig_open(&rig);
        (*at)->run(&rig, argv + 2);
        if (!(*at)->opens_rig)
            rig_close(&rig);
        return 0;
    }
    fputs("subject: no such scenario\n", stderr);
    return 2;
}
