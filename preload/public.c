/* The calls of clprof.h that control recording, and the table through which the header reaches them all. */
#include "core/text.h"
#include "preload/clock.h"
#include "preload/guest.h"
#include "preload/harvest.h"
#include "preload/notice.h"
#include "preload/queries.h"
#include "preload/run.h"
#include "preload/scopes.h"

static void set_enabled(int enabled)
{
    if (thread_get())
        mode_pause(!enabled);
}

static int is_enabled(void)
{
    return thread_get() && mode_records(mode_now(), MODE_OPEN);
}

static void reset(void)
{
    if (!thread_get())
        return;
    KEEP_ERRNO;
    LOCK_RECORDER;
    record_fact(&(struct fact){FACT_RESET});
    run_catch_up();
}

static clprof_timer timer_start(const char *name)
{
    int32_t id = timer_id(name);
    return (clprof_timer){id ? clock_now() : 0, id, run.pid};
}

static int64_t timer_stop(clprof_timer *timer)
{
    int32_t id = timer && timer->process == run.pid ? __atomic_exchange_n(&timer->id, 0, __ATOMIC_ACQ_REL) : 0;
    if (!id)
        return 0;
    int64_t end_ns = clock_now(), duration_ns = clamp64(end_ns - timer->start_ns, 0, end_ns);
    timer_record(id, end_ns, duration_ns);
    return duration_ns;
}

static clprof_session *process_session(void)
{
    /* With no initializer it takes no room in the page that every process writes to. */
    static clprof_session handle;
    if (!thread_get())
        return NULL;
    if (handle.pid != run.pid) {
        handle.session = &run.recorder.main;
        handle.pid = run.pid;
    }
    return &handle;
}

static clprof_status record_event(clprof_session *handle, const char *name, int64_t duration_ns)
{
    clprof_status status = name ? session_check(handle) : CLPROF_NULL_ARGUMENT;
    if (status != CLPROF_OK)
        return status;
    if (handle->session->completed)
        return CLPROF_COMPLETED;
    if (duration_ns < 0 || duration_ns >= INT64_C(1) << 59)
        return CLPROF_BAD_ARGUMENT;
    int32_t id = timer_id(name);
    timer_record(id, clock_now(), duration_ns);
    return CLPROF_OK;
}

/* These act on the whole process. */
static bool is_per_process(enum option_id id)
{
    return id == OPTION_ID_ENABLED || id == OPTION_ID_TOGGLE_SIGNAL || id == OPTION_ID_SAMPLE_INTERVAL ||
           id == OPTION_ID_AUTO_STOP_AFTER || id == OPTION_ID_MAX_CAPTURE;
}

static bool apply_option(struct options *options, const char *entry)
{
    size_t length = strcspn(entry, "=");
    enum option_id id = option_named(entry, length);
    const char *wanted = id == OPTION_ID_COUNT || !entry[length] ? "NAME=value, with the name of an option"
                         : is_per_process(id)                    ? "a value only for the whole process"
                                                                 : options_set(options, id, entry + length + 1);
    if (wanted)
        notice("a session cannot have the option %.80s: it takes %s", entry, wanted);
    return !wanted;
}

/* A named session starts from the process's options, but has its own name, id and file. */
static clprof_status describe(const char *name, const char *const *entries, struct session_info *info)
{
    struct options options;
    clprof_status status = fields_copy(&options_layout, &options, &run.options) ? CLPROF_OK : CLPROF_NO_MEMORY;
    options_set(&options, OPTION_ID_OUTPUT, "");
    options_set(&options, OPTION_ID_SESSION_NAME, "");
    options_set(&options, OPTION_ID_CORRELATION_ID, "");
    for (; status == CLPROF_OK && entries && *entries; entries++)
        status = apply_option(&options, *entries) ? CLPROF_OK : CLPROF_BAD_ARGUMENT;
    if (status == CLPROF_OK && !session_describe(info, &options, name, NULL))
        status = CLPROF_NO_MEMORY;
    fields_free(&options_layout, &options);
    return status;
}

static clprof_status from_error(enum session_error error)
{
    return error == SESSION_OK ? CLPROF_OK : error == SESSION_COMPLETED ? CLPROF_COMPLETED : CLPROF_NO_MEMORY;
}

static clprof_status branch(clprof_session *handle, struct session_info *info)
{
    LOCK_RECORDER;
    clprof_status status = from_error(session_branch(&handle->own, &run.recorder.main, info, run_catch_up()));
    struct session **added = status == CLPROF_OK ? list_push(&run.recorder.named) : NULL;
    if (!added)
        return status == CLPROF_OK ? CLPROF_NO_MEMORY : status;
    handle->session = *added = &handle->own;
    handle->pid = run.pid;
    run_update_mode();
    return CLPROF_OK;
}

static clprof_status session_begin(const char *name, const char *const *options, clprof_session **result)
{
    if (!name || !result)
        return CLPROF_NULL_ARGUMENT;
    KEEP_ERRNO;
    NO_CANCELLATION;
    struct session_info info = {0};
    clprof_session *handle = thread_get() ? calloc(1, sizeof *handle) : NULL;
    clprof_status status = handle ? describe(name, options, &info) : CLPROF_NO_MEMORY;
    if (status == CLPROF_OK)
        status = branch(handle, &info);
    fields_free(&session_layout, &info);
    if (handle && status != CLPROF_OK) {
        session_free(&handle->own);
        free(handle);
    }
    *result = status == CLPROF_OK ? handle : NULL;
    return status;
}

static clprof_status complete(clprof_session *handle)
{
    clprof_status status = session_check(handle);
    if (status != CLPROF_OK || handle->session->completed)
        return status == CLPROF_OK ? CLPROF_COMPLETED : status;
    KEEP_ERRNO;
    NO_CANCELLATION;
    if (handle->session == &run.recorder.main) {
        run_complete(END_COMPLETE);
        return CLPROF_OK;
    }
    harvest_what_has_ended();
    LOCK_RECORDER;
    status = from_error(recorder_complete(&run.recorder, handle->session, run_catch_up(), END_COMPLETE));
    run_update_mode();
    return status == CLPROF_OK && !output_write_named(handle->session) ? CLPROF_WRITE_FAILED : status;
}

static void release(clprof_session *handle)
{
    if (session_check(handle) != CLPROF_OK || handle->session == &run.recorder.main)
        return;
    complete(handle);
    LOCK_RECORDER;
    session_free(&handle->own);
    free(handle);
}

EXPORTED const struct clprof_api *clprof_get_api(int version);

const struct clprof_api *clprof_get_api(int version)
{
    static const struct clprof_api api = {set_enabled,      is_enabled,       reset,         scopes_open,
                                          scopes_close,     scopes_close_one, timer_start,   timer_stop,
                                          process_session,  record_event,     session_begin, complete,
                                          release,          query_info,       query_text,    query_events,
                                          query_operations, query_stats,      query_write};
    return version <= CLPROF_API_VERSION ? &api : NULL;
}
