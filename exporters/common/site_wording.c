#include "exporters/common/site_wording.h"

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/format/facts.h"
#include "core/profile/site.h"

/* The frames that a reader may be shown, with a hash of how each reads. Of a Python site, only the user's own. */
struct shown_frames {
    const struct frame *frames[SITE_FRAMES];
    uint64_t hashes[SITE_FRAMES];
    size_t count;
};

static struct shown_frames shown_frames_of(const struct site *site)
{
    struct shown_frames shown = {0};
    bool is_python = site_python_frame(site);
    list_each(frame, &site->frames) {
        if ((is_python && !frame->is_own) || shown.count == SITE_FRAMES)
            continue;
        uint64_t hash = hash_text(hash_text(0, frame->function), frame->file ? frame->file : frame->module);
        shown.hashes[shown.count] = hash_word(hash, (uint64_t)(frame->file ? frame->line : frame->offset));
        shown.frames[shown.count++] = frame;
    }
    return shown;
}

site_list join_alike_sites(const struct profile *profile)
{
    site_list joined = {0};
    struct hash_map indexes = {0};
    list_each(site, &profile->sites) {
        struct shown_frames shown = shown_frames_of(site);
        uint64_t key =
            hash_bytes(hash_text(hash_text(0, site->location), site->call), shown.hashes, sizeof shown.hashes);
        int64_t *index = site->count ? hash_map_at(&indexes, key) : NULL;
        struct site *first = index ? list_at(&joined, *index) : NULL;
        if (first) {
            first->count += site->count;
            first->host_ns += site->host_ns;
            if (site->device_ns > 0)
                first->device_ns = max64(first->device_ns, 0) + site->device_ns;
        } else if (index && list_add(&joined, *site)) {
            *index = (int64_t)joined.count - 1;
        }
    }
    hash_map_free(&indexes);
    return joined;
}

/* For each depth, a hash of the site's location and call and of the frames before that depth. */
static void hash_beginnings(const struct site *site, const struct shown_frames *shown, uint64_t hashes[SITE_FRAMES + 1])
{
    hashes[0] = hash_text(hash_text(0, site->location), site->call);
    for (size_t depth = 0; depth < shown->count; depth++)
        hashes[depth + 1] = hash_word(hashes[depth], shown->hashes[depth]);
}

void site_set_add(struct site_set *set, const struct site *site)
{
    struct shown_frames shown = shown_frames_of(site);
    uint64_t beginnings[SITE_FRAMES + 1];
    hash_beginnings(site, &shown, beginnings);
    for (size_t depth = 0; depth <= shown.count; depth++) {
        int64_t *others = hash_map_at(&set->sharers, beginnings[depth]);
        if (others)
            ++*others;
    }
}

static int64_t count_sharers(const struct site_set *set, uint64_t beginning)
{
    const int64_t *others = hash_map_find(&set->sharers, beginning);
    return others ? *others : 0;
}

char *describe_site(const struct site_set *set, const struct site *site)
{
    struct shown_frames shown = shown_frames_of(site);
    uint64_t beginnings[SITE_FRAMES + 1];
    hash_beginnings(site, &shown, beginnings);
    char *text = text_copy(site->location);
    for (size_t depth = 0; text && depth < shown.count; depth++) {
        bool others_part = count_sharers(set, beginnings[depth + 1]) < count_sharers(set, beginnings[depth]);
        char *caller = others_part ? frame_describe(shown.frames[depth]) : NULL;
        if (caller && !strstr(text, caller))
            text = text_append(text, " < %s", caller);
        free(caller);
    }
    return text;
}

void site_set_free(struct site_set *set)
{
    hash_map_free(&set->sharers);
}
