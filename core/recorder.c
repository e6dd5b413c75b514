#include "core/recorder.h"

/* About a millisecond's work, so that the writers never wait long for chunks. */
#define BYTES_PER_FOLD (256 * KIB)

bool recorder_start(struct recorder *recorder, struct profile *intro, struct store_plan plan)
{
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, &plan.intro_bytes);
    if (!out)
        return false;
    fields_save(&profile_layout, intro, out);
    bool saved = !ferror(out);
    if (!fclose(out) && saved) {
        plan.intro = bytes;
        recorder->store = store_create(&plan);
    }
    free(bytes);
    if (!recorder->store)
        return false;
    recorder->fold.source = store_source(recorder->store);
    return tally_start(&recorder->main.tally, intro);
}

static bool take(void *context, const struct record *record, bool last_try)
{
    struct recorder *recorder = context;
    if (session_record(&recorder->main, record, last_try) == SESSION_OUT_OF_ORDER)
        return false;
    if (!(record->kind == RECORD_FACT && record->fact.kind == FACT_RESET))
        list_each(session, &recorder->named)
            session_record(*session, record, true);
    return true;
}

bool recorder_fold(struct recorder *recorder, int64_t now_ns)
{
    if (recorder->main.completed)
        return false;
    recorder->store->file.header->live.alive_ns = now_ns;
    if (recorder->named.count)
        return fold_run(&recorder->fold, (struct sink){recorder, take}, now_ns, BYTES_PER_FOLD);
    int64_t before = recorder->fold.folded_bytes;
    bool more = tally_fold(&recorder->main.tally, &recorder->fold, now_ns, BYTES_PER_FOLD);
    recorder->main.cached &= recorder->fold.folded_bytes == before;
    return more;
}

static void checkpoint(struct recorder *recorder)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    bool saved = out;
    if (out) {
        fold_save(&recorder->fold, out);
        tally_save(&recorder->main.tally, out);
        saved = !ferror(out);
        saved &= !fclose(out);
    }
    store_checkpoint(recorder->store, saved ? (uint8_t *)bytes : NULL, size);
    free(bytes);
}

void recorder_supply(struct recorder *recorder)
{
    if (!recorder->main.completed && store_supply(recorder->store)) {
        checkpoint(recorder);
        store_supply(recorder->store);
    }
}

struct profile *recorder_profile(struct recorder *recorder, struct session *session, int64_t now_ns)
{
    bool cached = session->cached;
    struct profile *profile = session_profile(session, now_ns);
    if (profile && !cached) {
        profile_add_status(profile, &recorder->store->file.header->live, session->tally.begin_ns);
        profile->capture.running = true;
    }
    return profile;
}

enum session_error recorder_complete(struct recorder *recorder, struct session *session, int64_t now_ns,
                                     enum end_reason reason)
{
    struct capture_header *header = recorder->store->file.header;
    /* Records that went to memory while the keeper stalled reach the file only through a checkpoint. */
    if (session == &recorder->main && !session->completed && header->live.spilled && !recorder->store->file.error)
        checkpoint(recorder);
    enum session_error error = session_complete(session, now_ns, reason);
    if (error)
        return error;
    if (session == &recorder->main) {
        header->live.alive_ns = now_ns;
        store_finalize(recorder->store, &recorder->fold, reason);
    }
    list_each(named, &recorder->named)
        if (*named == session)
            *named = recorder->named.items[--recorder->named.count];
    profile_add_status(&session->profile, session == &recorder->main ? &header->final : &header->live,
                       session->tally.begin_ns);
    return SESSION_OK;
}

void recorder_free(struct recorder *recorder)
{
    session_free(&recorder->main);
    list_free(&recorder->named);
    fold_free(&recorder->fold);
    if (recorder->store)
        store_destroy(recorder->store);
}
