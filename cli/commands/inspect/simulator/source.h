/* Reads OpenCL C as plain text, for what the compiled code no longer shows. Any thread. */
#pragma once

#include "core/profile/profile.h"

/* A copy on the heap with no #line directives, so that the compiler counts the lines as they stand. */
char *source_without_line_directives(const char *source);

/* A copy on the heap with spaces in place of its comments. The functions below take such a text. */
char *source_without_comments(const char *source);

/* Adds each line of `source`, without its end. */
void source_split(const char *source, text_list *lines);

/*
 * The first constant of type double in `line`, such as 0.3 or M_PI, on the heap. It may also be a macro that
 * `definitions` or `options` defines as one. NULL if there is none, or if the line asks for a double by name.
 */
char *source_double_constant(const char *line, const char *definitions, const char *options);

/* Adds the macros that `code` tests and that only a compiler would define, unless only pragmas depend on them. */
void source_tested_macros(const char *code, text_list *macros);

/* Sets `depends[i]` if line i + 1 lies in a conditional block that tests one of `macros`. */
void source_mark_conditional(const char *code, const text_list *macros, bool *depends);
