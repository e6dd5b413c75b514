#include "cli/common/cli.h"

#include "cli/common/progress.h"
#include "core/base/text.h"

#include <ftw.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_LONG_FLAG = 256 };

void say(const char *format, ...)
{
    char raw[2 * PATH_MAX], safe[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_for_terminal(safe, sizeof safe, raw, sizeof safe);
    hide_progress();
    fprintf(stderr, "clprof: %s\n", safe);
}

void *needed(void *pointer)
{
    if (!pointer)
        fail("out of memory");
    return pointer;
}

struct screen screen_of(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR");
    return (struct screen){out, isatty(fileno(out)) && !(no_colour && *no_colour) &&
                                    text_compare(getenv("TERM"), "dumb") != 0};
}

static void print_help(const struct subcommand *command, const struct flag *flags, size_t count)
{
    struct screen screen = screen_of(stdout);
    screen_line(&screen, TONE_HEADING, "Usage: clprof %s %s", command->name, command->usage);
    printf("\n%s\n\n", command->description);
    screen_line(&screen, TONE_HEADING, "Options:");
    for (const struct flag *flag = flags; flag < flags + count; flag++) {
        bool optional = flag->argument && *flag->argument == '[';
        printf("  %s--%s%s%s\n", flag->letter ? (char[]){'-', flag->letter, ',', ' ', '\0'} : "", flag->name,
               flag->argument && !optional ? " " : "", flag->argument ? flag->argument : "");
        screen_say(&screen, TONE_PLAIN, "      %s", flag->meaning);
    }
    puts("  -h, --help\n      Print this help.");
}

int parse_flags(const struct subcommand *command, int argc, char **argv, const struct flag *flags, size_t count,
                const char **values, bool in_order)
{
    struct option options[count + 2];
    char letters[2 * count + 4], *letter = stpcpy(letters, in_order ? "+:h" : ":h");
    for (size_t i = 0; i < count; i++) {
        int takes = !flags[i].argument          ? no_argument
                    : *flags[i].argument == '[' ? optional_argument
                                                : required_argument;
        options[i] =
            (struct option){flags[i].name, takes, NULL, flags[i].letter ? flags[i].letter : FIRST_LONG_FLAG + (int)i};
        if (flags[i].letter)
            letter = stpcpy(letter, (char[]){flags[i].letter, takes == required_argument ? ':' : '\0', '\0'});
    }
    options[count] = (struct option){"help", no_argument, NULL, 'h'};
    options[count + 1] = (struct option){0};
    optind = 0; /* for getopt_long() to start afresh */
    for (int found; (found = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (found == 'h') {
            print_help(command, flags, count);
            exit(0);
        }
        if (found == ':')
            fail("%s needs a value; see \"clprof %s --help\"", argv[optind - 1], command->name);
        if (found == '?')
            fail("%s has no option %s; see \"clprof %s --help\"", command->name,
                 optopt && strncmp(argv[optind - 1], "--", 2) != 0 ? (char[]){'-', (char)optopt, '\0'}
                                                                   : argv[optind - 1],
                 command->name);
        for (size_t i = 0; i < count; i++)
            if (options[i].val == found)
                values[i] = optarg ? optarg : "";
    }
    return optind;
}

int choose(const struct flag *flag, const char *value)
{
    char *listed = strdup("");
    const char *choice = flag->argument;
    for (int i = 0; *choice; i++) {
        int length = (int)strcspn(choice, "|");
        if (!value || (!strncasecmp(value, choice, (size_t)length) && !value[length])) {
            free(listed);
            return i;
        }
        bool last = !choice[length];
        listed = text_append(listed, "%s%.*s", !i ? "" : last ? " or " : ", ", length, choice);
        choice += length + !last;
    }
    fail("--%s takes %s, not \"%s\"", flag->name, (char *)needed(listed), value);
}

bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcasecmp(text + strlen(text) - strlen(end), end);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void remove_tree(const char *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *find_library(void)
{
    /* Beside the command in the build tree, and in the lib folder of an installation wherever that was moved. */
    static const char *const places[] = {"libclprof.so", "../lib/libclprof.so"};
    char *own = needed(realpath("/proc/self/exe", NULL)), *library = NULL;
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < LENGTH(places) && !library; i++) {
        char *path = needed(text_format("%s/%s", own, places[i]));
        library = realpath(path, NULL);
        free(path);
    }
    if (!library)
        fail("libclprof.so is neither in %s nor in its ../lib; run \"make\" or \"make install\"", own);
    free(own);
    return library;
}
