/*
 * Each test runs shell commands in a folder of its own, which stays under build/test-runs. They may use:
 *
 *   profiled COMMAND   runs it under the library, writing run.json and run.clprof
 *   on_mock COMMAND    runs it on the mock driver; otherwise the driver is TEST_DRIVER, by default PoCL
 *   subject, clprof    and all else that the build put in $BUILD and $BUILD/tests
 *   $ROOT, $LIBRARY, $PYTHON
 *
 * Expectations are jq expressions that must be true. tests/end_to_end/expect.jq defines their helpers.
 */
#pragma once

#include "core/base.h"

#include <criterion/criterion.h>

/* Fails the test unless the command exits with `status`. Status 77 skips it. Its output goes to "out" and "err". */
void run_for_status(int status, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);
#define run(...) run_for_status(0, __FILE__, __LINE__, __VA_ARGS__)
#define run_fails(status, ...) run_for_status(status, __FILE__, __LINE__, __VA_ARGS__)

void expect_json(const char *path, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);
#define expect_in(path, ...) expect_json(path, __FILE__, __LINE__, __VA_ARGS__)
#define expect(...) expect_in("run.json", __VA_ARGS__)

/* A file's first MiB, which lasts until the next call. */
const char *contents(const char *path);
int count_lines(const char *path);
int64_t file_bytes(const char *path);

#define expect_part(path, part) cr_expect(strstr(contents(path), part), "no \"%s\" in:\n%s", part, contents(path))
#define expect_no_part(path, part) cr_expect(!strstr(contents(path), part), "\"%s\" in:\n%s", part, contents(path))
#define expect_output(text) cr_expect_str_eq(contents("out"), text)

/* Runs a command without the library and with it, and expects both to succeed with the same output. */
#define expect_invisible(prefix, command)                                                                              \
    run(prefix " " command " >bare && " prefix " profiled " command " >with && test -s bare && diff bare with >&2")

/* Makes recovered.json from run.clprof. */
#define recover() run("clprof report --format json run.clprof >recovered.json")

/* False on a driver whose times are all made up, such as rusticl 22. */
bool driver_has_timer(void);

void enter_own_folder(void);
#define SUITE(name) TestSuite(name, .init = enter_own_folder)
