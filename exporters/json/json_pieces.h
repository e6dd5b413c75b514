/*
 * Reads the outer levels of a JSON document from a stream, and hands each value within them to jansson by itself. One
 * thread at a time.
 *
 * jansson's tree takes 12 times the memory of its text, and cannot leave anything out. With one tree for each file,
 * "clprof diff" of ten profiles of "bench/mixed_load 20000 1 4 200 100" takes 2.6 times as long.
 *
 *     for (bool more = pieces_enter(&pieces, '['); more; more = pieces_go_on(&pieces, '['))
 *         use(pieces_parse(&pieces));
 */
#pragma once

#include "core/base/list.h"
#include "core/store/meter.h"

#include <jansson.h>
#include <stdio.h>

/* Set the first three members, and zero the rest. After a problem, every function does nothing and returns 0. */
struct json_pieces {
    FILE *in;
    struct meter meter;
    int64_t all_bytes;
    int64_t read_bytes, lines, line_start_bytes;
    LIST(char) text; /* of the last value */
    char *problem;   /* on the heap: the words that follow the file's name */
    bool has_failed; /* there is a problem, though memory may have been too short to describe it */
};

/* The next character that is not white space, which is left unread. */
int pieces_peek(struct json_pieces *pieces);

/* Reads `bracket`, which is [ or {. False if that list or object is empty, and then it has been read to its end. */
bool pieces_enter(struct json_pieces *pieces, char bracket);

/* After an item of what `bracket` began. False at the end of that. */
bool pieces_go_on(struct json_pieces *pieces, char bracket);

/* The key of the next member, as a new string of jansson's. */
json_t *pieces_parse_key(struct json_pieces *pieces);

/* The next value, which the caller releases. */
json_t *pieces_parse(struct json_pieces *pieces);

/* Passes over the next value, with no more checks than it takes to find its end. */
void pieces_skip(struct json_pieces *pieces);

/* Checks that nothing follows the document, and frees all but `problem`. */
void pieces_finish(struct json_pieces *pieces);
