#include "exporters/json/json_pieces.h"

#include <criterion/criterion.h>

static const char document[] = "{\"a\": [1, \"x\\\\\", {\"b\\\"]\": [2.5, {}]}, [],\n null ],\n"
                               " \"c\":{\"d\":\",:}\"} , \"e\":[ ],\n\"f\": -3}\n";

/* Puts the document together again. Sets `*problem` if it is refused. */
static json_t *read_in_pieces(char *text, char **problem)
{
    struct json_pieces pieces = {fmemopen(text, strlen(text), "r")};
    json_t *object = json_object();
    for (bool more = pieces_enter(&pieces, '{'); more; more = pieces_go_on(&pieces, '{')) {
        json_t *key = pieces_parse_key(&pieces), *list = pieces_peek(&pieces) == '[' ? json_array() : NULL;
        for (bool has_row = list && pieces_enter(&pieces, '['); has_row; has_row = pieces_go_on(&pieces, '['))
            json_array_append_new(list, pieces_parse(&pieces));
        json_object_set_new(object, json_string_value(key), list ? list : pieces_parse(&pieces));
        json_decref(key);
    }
    pieces_finish(&pieces);
    fclose(pieces.in);
    *problem = pieces.problem;
    return object;
}

Test(json_pieces, every_change_of_one_character_is_read_as_jansson_reads_it)
{
    for (size_t at = 0; at < strlen(document); at++)
        for (const char *letter = "{}[],:\"\\ 7x"; *letter; letter++) {
            char text[sizeof document], *problem;
            memcpy(text, document, sizeof text);
            text[at] = *letter;
            json_t *whole = json_loads(text, 0, NULL), *joined = read_in_pieces(text, &problem);
            cr_assert(json_is_object(whole) ? !problem && json_equal(whole, joined) : !!problem, "%s", text);
            json_decref(whole);
            json_decref(joined);
            free(problem);
        }
}

Test(json_pieces, a_document_that_stops_anywhere_is_cut_short)
{
    for (size_t length = 1; length < strlen(document) - 1; length++) {
        char *text = strndup(document, length), *problem;
        json_decref(read_in_pieces(text, &problem));
        cr_assert(problem && strstr(problem, "is cut short"), "%s", text);
        free(text);
        free(problem);
    }
}

Test(json_pieces, a_mistake_is_placed_in_the_whole_document)
{
    static const char *const cases[][2] = {{"{\"a\": [1,\n 2, {\"b\": x}]}", "line 2, column 11"},
                                           {"{\"a\": [1,\n {\"b\":\n  x}]}", "line 3, column 3"},
                                           {"{\"a\": 1,\n\n  2: 3}", "line 3, column 3"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *problem;
        json_decref(read_in_pieces((char *)cases[i][0], &problem));
        cr_assert(problem && strstr(problem, cases[i][1]), "%s", problem);
        free(problem);
    }
}
