#include "cli/commands/inspect/simulator/source.h"

#include "cli/common/cli.h"

#include <ctype.h>

enum { DEEPEST_MACRO = 4 };

struct token {
    const char *start;
    size_t length; /* 0 at the end of the line */
};

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The next name or number at or after `text`, on the same line or on one that a backslash joins to it. */
static struct token next_token(const char *text)
{
    while (*text && *text != '\n' && !is_word_character(*text) && !(*text == '.' && isdigit((unsigned char)text[1])))
        text += text[0] == '\\' && text[1] == '\n' ? 2 : 1;
    bool is_number = *text == '.' || isdigit((unsigned char)*text);
    const char *end = text;
    while (is_word_character(*end) ||
           (is_number && (*end == '.' || (*end && strchr("+-", *end) && strchr("eEpP", end[-1])))))
        end++;
    return (struct token){text, (size_t)(end - text)};
}

static struct token token_after(struct token token)
{
    return next_token(token.start + token.length);
}

static bool token_is(struct token token, const char *word)
{
    return token.length == strlen(word) && !strncmp(token.start, word, token.length);
}

static bool token_begins(struct token token, const char *prefix)
{
    return token.length >= strlen(prefix) && !strncmp(token.start, prefix, strlen(prefix));
}

static bool is_among(struct token token, const text_list *words)
{
    list_each(word, words)
        if (token_is(token, *word))
            return true;
    return false;
}

/* The end of the line that holds `token`. */
static const char *end_of_tokens(struct token token)
{
    while (token.length)
        token = token_after(token);
    return token.start;
}

/* NULL after the last. */
static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

/* The word after a leading '#'. It has no length if the line is no directive. */
static struct token directive_of(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' ? next_token(line) : (struct token){line, 0};
}

char *source_without_line_directives(const char *source)
{
    char *copy = needed(strdup(source));
    for (const char *line = source; line; line = next_line(line)) {
        struct token directive = directive_of(line);
        if (token_is(directive, "line") || (directive.length && isdigit((unsigned char)*directive.start)))
            memset(copy + (strchr(line, '#') - source), '/', strlen("//"));
    }
    return copy;
}

char *source_without_comments(const char *source)
{
    char *copy = needed(strdup(source));
    for (char *at = copy; *at;) {
        char *end = at + 1;
        if (*at == '"') {
            end += strcspn(end, "\"\n");
            at = end + (*end == '"');
            continue;
        }
        if (!strncmp(at, "//", 2)) {
            end = strchrnul(at, '\n');
        } else if (!strncmp(at, "/*", 2)) {
            end = strstr(at + 2, "*/");
            end = end ? end + 2 : strchr(at, '\0');
        } else {
            at++;
            continue;
        }
        for (; at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
    return copy;
}

void source_split(const char *source, text_list *lines)
{
    for (const char *line = source; line; line = next_line(line)) {
        size_t length = strcspn(line, "\n");
        needed(list_add(lines, needed(strndup(line, length - (length && line[length - 1] == '\r')))));
    }
}

static bool is_double_constant(struct token token)
{
    static const char *const named[] = {"M_E",    "M_LOG2E", "M_LOG10E", "M_LN2",      "M_LN10",  "M_PI",     "M_PI_2",
                                        "M_PI_4", "M_1_PI",  "M_2_PI",   "M_2_SQRTPI", "M_SQRT2", "M_SQRT1_2"};
    for (size_t i = 0; i < LENGTH(named); i++)
        if (token_is(token, named[i]))
            return true;
    /* A suffix would be left over. */
    const char *marks = token_begins(token, "0x") || token_begins(token, "0X") ? "pP" : ".eE";
    char *end;
    strtod(token.start, &end);
    return !isalpha((unsigned char)*token.start) && end == token.start + token.length &&
           strcspn(token.start, marks) < token.length;
}

/* What `name` is defined as, on the heap, or NULL. */
static char *definition_of(struct token name, const char *definitions, const char *options)
{
    for (const char *at = options; (at = strstr(at, "-D"));) {
        at += 2 + strspn(at + 2, " ");
        if (!strncmp(at, name.start, name.length) && at[name.length] == '=')
            return needed(strndup(at + name.length, strcspn(at + name.length, " ")));
    }
    for (const char *line = definitions; line; line = next_line(line)) {
        if (!token_is(directive_of(line), "define"))
            continue;
        struct token defined = token_after(directive_of(line));
        if (defined.length != name.length || strncmp(defined.start, name.start, name.length) != 0)
            continue;
        const char *body = defined.start + defined.length;
        return needed(strndup(body, (size_t)(end_of_tokens(defined) - body)));
    }
    return NULL;
}

enum doubles { DOUBLES_NONE, DOUBLES_BY_CONSTANT, DOUBLES_BY_NAME };

/* `constant` is set to the first token of `text` that is a double constant or expands to one. */
static enum doubles find_doubles(const char *text, const char *definitions, const char *options, int depth,
                                 struct token *constant)
{
    enum doubles found = DOUBLES_NONE;
    for (struct token token = next_token(text); token.length; token = token_after(token)) {
        enum doubles here = token_begins(token, "double") || token_begins(token, "convert_double") ? DOUBLES_BY_NAME
                            : is_double_constant(token)                                            ? DOUBLES_BY_CONSTANT
                                                                                                   : DOUBLES_NONE;
        char *body = !here && depth < DEEPEST_MACRO ? definition_of(token, definitions, options) : NULL;
        if (body)
            here = find_doubles(body, definitions, options, depth + 1, &(struct token){0});
        free(body);
        if (here && !found)
            *constant = token;
        found = here > found ? here : found;
    }
    return found;
}

char *source_double_constant(const char *line, const char *definitions, const char *options)
{
    struct token constant = {line, 0};
    bool found = find_doubles(line, definitions, options, 0, &constant) == DOUBLES_BY_CONSTANT;
    return found ? needed(strndup(constant.start, constant.length)) : NULL;
}

static bool is_condition(struct token directive)
{
    return token_begins(directive, "if") || token_begins(directive, "elif");
}

/* Whether the rest of the conditional block after `line` holds more than pragmas and errors. */
static bool guards_code(const char *line)
{
    for (int depth = 1; depth && (line = next_line(line));) {
        struct token directive = directive_of(line);
        depth += token_begins(directive, "if") - token_is(directive, "endif");
        if (directive.length ? token_is(directive, "define") || token_is(directive, "include")
                             : next_token(line).length)
            return true;
    }
    return false;
}

static bool is_reserved(struct token name)
{
    static const char *const prefixes[] = {"__", "cl_", "CL_VERSION_", "FP_FAST_FMA", "POCL_", "CLVK"};
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (token_begins(name, prefixes[i]))
            return !token_begins(name, "__has_");
    return false;
}

void source_tested_macros(const char *code, text_list *macros)
{
    for (const char *line = code; line; line = next_line(line)) {
        if (!is_condition(directive_of(line)))
            continue;
        for (struct token name = token_after(directive_of(line)); name.length; name = token_after(name)) {
            if (!is_reserved(name) || is_among(name, macros) || !guards_code(line))
                continue;
            /* Such as the guard of a header. */
            char *own_definition = definition_of(name, code, "");
            if (!own_definition)
                needed(list_add(macros, needed(strndup(name.start, name.length))));
            free(own_definition);
        }
    }
}

void source_mark_conditional(const char *code, const text_list *macros, bool *depends)
{
    int depth = 0, marked_depth = 0; /* of the outermost open block that tests one of them, or 0 */
    for (const char *line = code; line; line = next_line(line)) {
        struct token directive = directive_of(line);
        depth += token_begins(directive, "if");
        if (is_condition(directive))
            for (struct token name = token_after(directive); name.length && !marked_depth; name = token_after(name))
                marked_depth = is_among(name, macros) ? depth : 0;
        *depends++ = marked_depth;
        if (token_is(directive, "endif") && depth-- == marked_depth)
            marked_depth = 0;
    }
}
