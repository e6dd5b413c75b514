#include "tests/end_to_end/harness.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77 };

void enter_own_folder(void)
{
    cr_assert(getenv("BUILD") && getenv("ROOT"), "run the tests with \"make test\"");
    char *folder = text_format("%s/test-runs/%s-%s", getenv("BUILD"), criterion_current_test->category,
                               criterion_current_test->name);
    cr_assert(!mkdir(folder, 0777) && !chdir(folder), "cannot make %s", folder);
    free(folder);
}

const char *contents(const char *path)
{
    static char text[1 << 20];
    FILE *in = fopen(path, "r");
    text[in ? fread(text, 1, sizeof text - 1, in) : 0] = '\0';
    if (in)
        fclose(in);
    return text;
}

int count_lines(const char *path)
{
    int count = 0;
    for (const char *at = contents(path); *at; at++)
        count += *at == '\n';
    return count;
}

int64_t file_bytes(const char *path)
{
    struct stat file;
    return stat(path, &file) ? -1 : file.st_size;
}

bool driver_has_timer(void)
{
    return !getenv("TEST_UNTIMED");
}

/* The text reaches the shell in a variable, so that it needs no quoting. The limit only catches a hang. */
static int run_shell(const char *wrapper, const char *format, va_list arguments)
{
    char *text;
    cr_assert(vasprintf(&text, format, arguments) >= 0);
    setenv("TEXT", text, true);
    free(text);
    int status = system(wrapper);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void run_for_status(int status, const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int got = run_shell(
        "timeout -k 5 600 bash -c '. \"$ROOT/tests/end_to_end/prelude.sh\"; eval \"$TEXT\"' >out 2>err </dev/null",
        format, arguments);
    va_end(arguments);
    if (got == SKIPPED)
        cr_skip_test("the driver or the machine lacks what this needs");
    cr_assert_eq(got, status, "%s:%d: status %d, not %d, from: %s\n%.4000s", file, line, got, status, getenv("TEXT"),
                 contents("err"));
}

void expect_json(const char *path, const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    setenv("FILE", path, true);
    int failed = run_shell("jq -L \"$ROOT/tests/end_to_end\" \"include \\\"expect\\\"; [$TEXT] | all_true\" \"$FILE\" "
                           ">jq.out 2>&1 && grep -qx true jq.out",
                           format, arguments);
    va_end(arguments);
    cr_expect(!failed, "%s:%d: in %s: %s\ngave %.2000s", file, line, path, getenv("TEXT"), contents("jq.out"));
}
