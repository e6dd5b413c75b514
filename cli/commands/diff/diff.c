/* clprof diff */
#include "cli/commands/diff/print.h"
#include "cli/common/cli.h"
#include "cli/common/progress.h"

enum { THRESHOLD, GATE, FORMAT, FLAG_COUNT };

static const struct flag flags[FLAG_COUNT] = {
    {"threshold", 't', "SHARE", "The growth that counts as a regression, such as 5% (the default) or 0.05."},
    {"gate", 0, "LIST",
     "What may fail the comparison: all (the default), or some of time, account, typical, totals, counts, bytes, "
     "memory, failures and work, with commas between. A - before one leaves it out, as in all,-memory."},
    {"format", 0, "text|markdown|md|json", "The default is text."},
};

static void parse_gates(const char *list, bool gates[GATES])
{
    /* A list that begins by leaving something out starts from all. */
    for (int gate = 0; gate < GATES; gate++)
        gates[gate] = *list == '-';
    char *copy = needed(strdup(list)), *rest = copy;
    for (const char *word; (word = strsep(&rest, ","));) {
        bool wanted = *word != '-', known = false;
        for (int gate = 0; gate < GATES; gate++) {
            bool named = !strcmp(word + !wanted, "all") || !strcmp(word + !wanted, gate_names[gate]);
            gates[gate] = named ? wanted : gates[gate];
            known |= named;
        }
        if (!known)
            fail("--gate does not know \"%s\"; see \"clprof diff --help\"", word);
    }
    free(copy);
    if (!memchr(gates, true, GATES))
        fail("--gate %s leaves nothing that could fail", list);
}

static int run_diff(int argc, char **argv)
{
    static void (*const printers[])(const struct comparison *) = {print_text, print_markdown, print_markdown,
                                                                  print_json};
    const char *values[FLAG_COUNT] = {0};
    int first = parse_flags(&diff_command, argc, argv, flags, FLAG_COUNT, values, false);
    int format = choose(&flags[FORMAT], values[FORMAT]);
    struct comparison comparison = {.policy.threshold = 0.05};
    double *threshold = &comparison.policy.threshold;
    /* A bare 5 would be 500%, and a gate that never fails. */
    if (values[THRESHOLD] &&
        (!parse_share(values[THRESHOLD], threshold) || (*threshold >= 1 && !strchr(values[THRESHOLD], '%'))))
        fail("--threshold takes a share such as 5%% or 0.05, not \"%s\"", values[THRESHOLD]);
    parse_gates(values[GATE] ? values[GATE] : "all", comparison.policy.gates);
    if (argc - first != SIDES)
        fail("diff needs BASE and NEW, each one file or one folder of runs; see \"clprof diff --help\"");

    runs_load(&comparison.runs, argv + first);
    comparison.rows = rows_of(&comparison.runs);
    judge_rows(&comparison.rows, &comparison.runs, &comparison.policy);
    hide_progress();
    printers[format](&comparison);
    int status = any_regression(&comparison.rows) ? EXIT_REGRESSION : 0;
    rows_free(&comparison.rows);
    runs_free(&comparison.runs);
    return status;
}

const struct subcommand diff_command = {
    "diff", "[options] BASE NEW", "Compare runs, and fail on a regression",
    "Compares the run's time and its parts, each kernel and scope, bytes moved, peak memory and failures.\n"
    "BASE and NEW are each one file, or a folder of repeated runs, which is far more reliable. Exits with\n"
    "1 if something grew by more than the threshold and the noise, if something new fails, or if the\n"
    "device's work has vanished; with 2 on an error; and otherwise with 0.",
    run_diff};
