/* What the subcommands share: their flags, their help and their messages. The main thread. */
#pragma once

#include "core/base/list.h"
#include "exporters/common/table.h"

enum { EXIT_REGRESSION = 1, EXIT_ERROR = 2 };

struct flag {
    const char *name;
    char letter;
    const char *argument; /* NULL for a switch; within [] if it may be left out; a|b|c for a choice */
    const char *meaning;
};

struct subcommand {
    const char *name, *usage, *purpose, *description;
    /* Returns the exit status. argv[0] is the subcommand's name. */
    int (*run)(int argc, char **argv);
};

extern const struct subcommand run_command, report_command, inspect_command, export_command, diff_command,
    doctor_command;

/*
 * Sets values[i] for each of `flags` that is given ("" if it has no argument), and returns the index of the first
 * operand. Exits after --help or a mistake. With `in_order`, flags end at the first operand.
 */
int parse_flags(const struct subcommand *command, int argc, char **argv, const struct flag *flags, size_t count,
                const char **values, bool in_order);

/* The index of `value` among the flag's choices, or 0 for NULL. Exits if it is none of them. */
int choose(const struct flag *flag, const char *value);

/* One line on stderr. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* The same, and exits with EXIT_ERROR. */
#define fail(...) (say(__VA_ARGS__), exit(EXIT_ERROR))

/* Exits if `pointer` is NULL. */
void *needed(void *pointer);

/* In colour if it is a terminal and NO_COLOR is not set. */
struct screen screen_of(FILE *out);

/* In either case. */
bool ends_with(const char *text, const char *end);

/* Removes a folder and all that is in it, as far as it can. It follows no link. */
void remove_tree(const char *folder);

/* The library that belongs to this command, on the heap. Exits if there is none. */
char *find_library(void);
