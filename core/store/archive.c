#include "core/store/archive.h"

/* The start may take an eighth of the archive, and the moments of interest a quarter. */
enum { PARTS_FOR_START = 8, PARTS_FOR_MOMENTS = 4, MOST_MOMENTS = 8 };

void archive_add(struct archive *archive, struct kept_chunk chunk)
{
    /* If memory is short, the chunk stays in the file for good. */
    archive->count += list_add(&archive->chunks, chunk) != NULL;
}

int64_t archive_give_up(struct archive *archive, bool if_need_be)
{
    while (archive->next < (if_need_be ? archive->chunks.count : archive->covered)) {
        struct kept_chunk *chunk = &archive->chunks.items[archive->next++];
        int64_t block = chunk->block;
        if (!block || segments_pin_chunk(&archive->segments, chunk->name))
            continue;
        segments_lose_chunk(&archive->segments, chunk->name);
        chunk->block = 0;
        archive->count--;
        return block;
    }
    return 0;
}

void archive_cover(struct archive *archive)
{
    archive->covered = archive->chunks.count;
}

/* It ends at the first gap. What follows that would be kept as an island, which no one asked for. */
static void pin_start(segment_list *segments, int64_t room_bytes)
{
    for (size_t index = 0; index < segments->count; index++) {
        room_bytes = segments->items[index].lost ? -1 : room_bytes - segment_bytes(segments, index);
        segments->items[index].pinned = !index || room_bytes >= 0;
    }
}

/* Its surroundings are the segments on either side. False if it is lost, or does not fit. */
static bool pin_moment(segment_list *segments, struct moment_of_interest moment, int64_t *room_bytes)
{
    size_t first = segments_find(segments, moment.start_ns), end = segments_find(segments, moment.end_ns) + 1;
    if (segments->items[first].lost)
        return false;
    first -= first > 0;
    end += end < segments->count;
    int64_t bytes = 0;
    for (size_t index = first; index < end; index++)
        bytes += segments->items[index].pinned || segments->items[index].lost ? 0 : segment_bytes(segments, index);
    if (bytes > *room_bytes)
        return false;
    *room_bytes -= bytes;
    for (size_t index = first; index < end; index++)
        segments->items[index].pinned = true;
    return bytes > 0;
}

/* The pins may have moved, so the next search starts from the oldest chunk again. */
static void forget_given_up(struct archive *archive)
{
    size_t kept = 0, covered = 0;
    list_each(chunk, &archive->chunks) {
        covered += chunk->block && chunk < archive->chunks.items + archive->covered;
        if (chunk->block)
            archive->chunks.items[kept++] = *chunk;
    }
    archive->chunks.count = kept;
    archive->covered = covered;
    archive->next = 0;
}

void archive_pin(struct archive *archive, size_t block_bytes, const struct moment_of_interest *moments, size_t count)
{
    segment_list *segments = &archive->segments;
    int64_t all_bytes = archive->count * (int64_t)block_bytes, room_bytes = all_bytes / PARTS_FOR_MOMENTS;
    segments_join_lost(segments);
    pin_start(segments, all_bytes / PARTS_FOR_START);
    for (size_t i = 0, pinned = 0; segments->count && i < count && pinned < MOST_MOMENTS; i++)
        pinned += pin_moment(segments, moments[i], &room_bytes);
    forget_given_up(archive);
}

void archive_free(struct archive *archive)
{
    fields_free(&segment_list_layout, &archive->segments);
    list_free(&archive->chunks);
}
