#include "core/fold.h"

#include "core/capture.h"

struct progress {
    LIST(struct place) places;
    int64_t folded_bytes;
};

#define T struct place
LAYOUT(place_layout, INT(sequence), INT(offset));
#undef T
#define T struct progress
LAYOUT(progress_layout, LIST_OF(places, place_layout), INT(folded_bytes));
#undef T

static struct cursor *cursor_of(struct fold *fold, size_t lane)
{
    while (fold->cursors.count <= lane) {
        struct cursor *cursor = calloc(1, sizeof *cursor);
        if (!cursor || !list_reach(&fold->heap, fold->cursors.count) || !list_append(&fold->cursors)) {
            free(cursor);
            return NULL;
        }
        cursor->lane = (int64_t)fold->cursors.count - 1;
        fold->cursors.items[cursor->lane] = cursor;
    }
    return fold->cursors.items[lane];
}

/* Finds more bytes in the cursor's chunk or the next. */
static bool refill(struct fold *fold, struct cursor *cursor)
{
    struct chunk_view view;
    while (fold->source.view_chunk(fold->source.context, cursor->lane, cursor->place.sequence, &view)) {
        if (cursor->place.offset < view.length) {
            cursor->input = (struct input){.at = view.bytes + cursor->place.offset, .end = view.bytes + view.length};
            cursor->chunk_bytes = view.bytes;
            return true;
        }
        if (!view.sealed)
            break;
        cursor->place = (struct place){.sequence = cursor->place.sequence + 1};
        cursor->codec = (struct codec){0};
        cursor->head.thread = cursor->head.scope = 0;
    }
    return false;
}

bool fold_load_head(struct fold *fold, struct cursor *cursor)
{
    cursor->loaded = cursor->deferred = false;
    if (unlikely(cursor->input.bad) || (unlikely(cursor->input.at == cursor->input.end) && !refill(fold, cursor)))
        return false;
    get_record(&cursor->input, &cursor->codec, &cursor->head);
    fold->damaged |= cursor->input.bad;
    cursor->due_ns = cursor->head.time_ns;
    return cursor->loaded = !cursor->input.bad;
}

void fold_sift(struct cursor **heap, size_t count, size_t at)
{
    struct cursor *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->due_ns < heap[child]->due_ns;
        if (moved->due_ns <= heap[child]->due_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

size_t fold_begin(struct fold *fold, int64_t until_ns)
{
    size_t count = 0;
    for (int64_t lane = 0, lanes = fold->source.count_lanes(fold->source.context); lane < lanes; lane++) {
        struct cursor *cursor = cursor_of(fold, (size_t)lane);
        if (cursor && (cursor->loaded || fold_load_head(fold, cursor)) && cursor->head.time_ns <= until_ns)
            fold->heap.items[count++] = cursor;
    }
    for (size_t at = count / 2; at > 0; at--)
        fold_sift(fold->heap.items, count, at - 1);
    return count;
}

bool fold_run(struct fold *fold, struct sink sink, int64_t until_ns, int64_t most)
{
    return fold_run_inline(fold, sink, until_ns, most);
}

void fold_save(const struct fold *fold, FILE *out)
{
    struct place places[MAX_LANES];
    list_each(cursor, &fold->cursors)
        places[(*cursor)->lane] = (*cursor)->place;
    struct progress progress = {{places, fold->cursors.count, MAX_LANES}, fold->folded_bytes};
    fields_save(&progress_layout, &progress, out);
}

/* The codec depends on all that came before in the chunk, so that is read again. */
static void resume_at(struct fold *fold, struct cursor *cursor, struct place place)
{
    struct chunk_view view;
    cursor->place = place;
    if (!fold->source.view_chunk(fold->source.context, cursor->lane, place.sequence, &view))
        return;
    struct input before = {.at = view.bytes, .end = view.bytes + min64(place.offset, view.length)};
    while (before.at < before.end && !before.bad)
        get_record(&before, &cursor->codec, &cursor->head);
    fold->damaged |= before.bad;
}

void fold_load(struct fold *fold, struct input *input)
{
    struct progress progress = {0};
    fields_load(&progress_layout, &progress, input);
    input->bad |= progress.places.count > MAX_LANES;
    for (size_t lane = 0; lane < progress.places.count && !input->bad; lane++) {
        struct cursor *cursor = cursor_of(fold, lane);
        input->bad |= !cursor || progress.places.items[lane].offset < 0;
        if (!input->bad)
            resume_at(fold, cursor, progress.places.items[lane]);
    }
    fold->folded_bytes = progress.folded_bytes;
    fields_free(&progress_layout, &progress);
}

void fold_free(struct fold *fold)
{
    list_each(cursor, &fold->cursors)
        free(*cursor);
    list_free(&fold->cursors);
    list_free(&fold->heap);
}
