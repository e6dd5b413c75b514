/*
 * The aggregator's working state as a checkpoint stores it. The same tables copy it, free it, and say with KEPT what
 * outlasts a reset. A stored name is part of the capture format: it stays when its member is renamed or moved, and is
 * never given to a member that means something else.
 */
#include "core/aggregate/state/state.h"

#define VALUE(name, member, ...) FIELD(name, FIELD_TYPE_OF(member), member, __VA_ARGS__)
#define ARRAY(name, member) FIELD(name, FIELD_INTS, member, .length = LENGTH(((T *)0)->member))
#define CHOICE(name, member, count, ...) FIELD(name, FIELD_ENUM, member, .length = (count), __VA_ARGS__)
#define PART(name, member, of, ...) FIELD(name, FIELD_OBJECT, member, .layout = &(of), __VA_ARGS__)
#define ROWS(name, member, of, ...) FIELD(name, FIELD_LIST, member, .layout = &(of), __VA_ARGS__)

#define T struct command
LAYOUT(commands, VALUE("flight", flight, KEPT), VALUE("outcome", outcome), VALUE("error", error), VALUE("kind", kind),
       VALUE("row", row), VALUE("shape", shape), VALUE("event", event), VALUE("device", device), VALUE("queue", queue),
       VALUE("thread", thread), VALUE("scope", scope), VALUE("site", site), VALUE("flags", flags),
       VALUE("call_ns", host_view.call_ns), VALUE("return_ns", host_view.return_ns),
       VALUE("seen_ns", host_view.seen_ns), VALUE("bytes", bytes), VALUE("work_items", work_items),
       ARRAY("times", times));
#undef T
static const struct layout listed_commands = {sizeof(union listed_command), LENGTH(commands_fields), commands_fields};
#define T struct call_span
LAYOUT(call_spans, VALUE("start_ns", start_ns), VALUE("end_ns", end_ns), VALUE("between_ns", between_ns),
       CHOICE("cause", cause, IDLE_CAUSES), CHOICE("cause_before", cause_before, IDLE_CAUSES),
       VALUE("first_call", first.api_plus_one), VALUE("first_site", first.site), VALUE("first_scope", first.scope),
       VALUE("latest_call", latest.api_plus_one), VALUE("latest_site", latest.site),
       VALUE("latest_scope", latest.scope), VALUE("upload_row", upload_row), VALUE("flaws", flaws),
       VALUE("avoidable_ns", avoidable_ns));
#undef T
#define T struct interval
LAYOUT(intervals, VALUE("start_ns", start_ns), VALUE("end_ns", end_ns), VALUE("idle_ns", idle_ns));
#undef T
#define T struct interval_set
LAYOUT(interval_set, ROWS("settled", settled, intervals), ROWS("fresh", fresh, intervals));
#undef T
#define T struct offset_bound
LAYOUT(bounds, VALUE("window", window, KEPT), VALUE("host_ns", host_ns, KEPT), VALUE("low_ns", low_ns, KEPT),
       VALUE("high_ns", high_ns, KEPT));
#undef T
#define T struct gap_side
LAYOUT(gap_side, VALUE("api", api), VALUE("site", site), VALUE("scope", scope));
#undef T
#define T struct gap_state
LAYOUT(gaps, CHOICE("cause", cause, IDLE_CAUSES), PART("after", after, gap_side), PART("before", before, gap_side),
       VALUE("count", count), VALUE("idle_ns", idle_ns));
#undef T
#define T struct own_span
LAYOUT(own_spans, VALUE("start_ns", start_ns), VALUE("end_ns", end_ns), VALUE("thread", thread));
#undef T
#define T struct suspend
LAYOUT(suspend, VALUE("total_ns", total_ns, KEPT), VALUE("noted_ns", noted_ns, KEPT),
       VALUE("earlier_ns", earlier_ns, KEPT), VALUE("is_harmless", is_harmless, KEPT));
#undef T
#define T struct running_transfer
LAYOUT(running, VALUE("end_ns", end_ns), VALUE("row", row));
#undef T
#define T struct overlap
LAYOUT(overlap, VALUE("kernels_until_ns", kernels_until_ns), VALUE("transfers_until_ns", transfers_until_ns),
       VALUE("hidden_ns", hidden_ns), ROWS("hidden_by_row_ns", hidden_by_row_ns, int_layout),
       ROWS("running", running, running));
#undef T
#define T struct turn
LAYOUT(turn, VALUE("thread", thread), VALUE("kernel_ns", kernel_ns), VALUE("busy_ns", busy_ns));
#undef T
#define T struct step
LAYOUT(step, VALUE("traits", traits), VALUE("count", count), VALUE("call_ns", call_ns), VALUE("start_ns", start_ns),
       VALUE("end_ns", end_ns), VALUE("work_ns", work_ns), VALUE("exposed_ns", exposed_ns),
       VALUE("compile_ns", compile_ns), VALUE("is_dependent", is_dependent), VALUE("delay_ns", delay_ns));
#undef T
#define T struct moment
LAYOUT(moment, VALUE("time_ns", time_ns), ARRAY("lead_ns", lead_ns));
#undef T
#define T struct what_if
LAYOUT(replay, PART("step", step, step), VALUE("joins_until_ns", joins_until_ns), VALUE("removed_by", removed_by),
       PART("ready", ready, moment), PART("start", start, moment), PART("host", host, moment),
       ROWS("ends", ends, moment), VALUE("usual_latency_ns", usual_latency_ns), VALUE("usual_gap_ns", usual_gap_ns),
       VALUE("phases", phases), VALUE("phase_ns", phase_ns), VALUE("phase_is_over", phase_is_over),
       VALUE("host_code_ns", host_code_ns), VALUE("gaps_seen", gaps_seen), VALUE("joins_traits", joins_traits),
       VALUE("long_kernels_ns", long_kernels_ns), VALUE("long_kernels_until_ns", long_kernels_until_ns),
       VALUE("long_kernels_from_ns", long_kernels_from_ns), VALUE("long_kernel_start_ns", long_kernel_start_ns),
       ARRAY("calls_beside_kernels_ns", calls_beside_kernels_ns));
#undef T
#define T struct queue_state
LAYOUT(queues, VALUE("device", result.device), VALUE("commands", result.commands), VALUE("busy_ns", result.busy_ns),
       VALUE("busy_until_ns", busy_until_ns));
#undef T
#define T struct route
LAYOUT(routes, VALUE("host", host), VALUE("place", place), VALUE("bytes", bytes), VALUE("direction", direction),
       VALUE("device", device), VALUE("launches", launches), VALUE("new_uploads", new_uploads));
#undef T
#define T struct thread_state
LAYOUT(threads, VALUE("id", id), VALUE("first_ns", first_ns), VALUE("last_ns", last_ns), VALUE("kernel_ns", kernel_ns),
       VALUE("busy_ns", busy_ns), VALUE("waiting_ns", waiting_ns));
#undef T
#define T struct device_state
LAYOUT(devices, VALUE("id", result.id, KEPT), VALUE("name", result.name, KEPT),
       VALUE("platform", result.platform, KEPT), VALUE("driver", result.driver, KEPT),
       VALUE("ordinal", result.ordinal, KEPT),
       CHOICE("accelerator_type", result.accelerator_type, ACCELERATOR_CUSTOM + 1, KEPT),
       VALUE("compute_units", result.compute_units, KEPT), VALUE("resolution_ns", result.clock.resolution_ns, KEPT),
       VALUE("kernel_ns", result.kernel_ns), VALUE("peak_memory_bytes", result.peak_memory_bytes),
       ARRAY("idle_ns", result.idle_ns), VALUE("round_trips", result.round_trips),
       ROWS("clock_bounds", clock.bounds, bounds, KEPT), VALUE("clock_conflicts", clock.conflicts),
       VALUE("timer_probes", clock.timer_probes, KEPT), VALUE("clock_tight_until_ns", clock.content_until_ns, KEPT),
       PART("busy", busy, interval_set), ARRAY("last_times", last_times), VALUE("timed", timed),
       VALUE("live_bytes", live_bytes, KEPT), ROWS("ended", ended, commands),
       VALUE("attributed_until_ns", attributed_until_ns), VALUE("attributed_busy_ns", attributed_busy_ns),
       VALUE("next_snapshot", next_snapshot), VALUE("pass_delay", pass_delay), ARRAY("queues", queues),
       ARRAY("queue_ends_ns", queue_ends_ns), VALUE("started", started), VALUE("launched", launched),
       ROWS("gaps", gaps, gaps), VALUE("overlap_ns", result.overlap_ns), VALUE("not_asked", result.not_asked),
       VALUE("doubted_kinds", doubted_kinds, KEPT),
       FIELD("queue_tails", FIELD_INTS, tails, .length = RECENT_QUEUES * sizeof(struct queue_tail) / sizeof(int64_t)),
       PART("suspend", suspend, suspend, KEPT), VALUE("may_share_times", may_share_times, KEPT),
       VALUE("shares_times", shares_times, KEPT), ROWS("undecided", undecided, commands),
       VALUE("doubted_until_ns", doubted_until_ns), VALUE("late_kernel_ns", late_kernel_ns),
       ROWS("early_probes", clock.early_probes, bounds, KEPT), VALUE("trusted_ns", trusted_ns),
       PART("transfer_overlap", overlap, overlap), PART("turn", turn, turn), PART("other_queues", other_queues, queues),
       PART("replay", replay, replay), PART("waits", waits, device_waits_layout));
#undef T
#define T struct stretch_sum
LAYOUT(stretches, VALUE("start_ns", start_ns), VALUE("count", count), VALUE("log_sum", log_sum));
#undef T
#define T struct shape_state
LAYOUT(shapes, PART("global_size", result.global, sizes_layout), PART("local_size", result.local, sizes_layout),
       VALUE("pooled", result.pooled), VALUE("count", result.count), PART("time_ns", result.time_ns, stats_layout),
       ROWS("held", watch.held, anomaly_layout), ROWS("series", watch.series, stretches),
       VALUE("stretch_length", watch.stretch_length), VALUE("watched", watch.count),
       VALUE("warm_up_launches", watch.warm_up_launches), VALUE("level", watch.level), VALUE("spread", watch.spread),
       VALUE("previous", watch.previous), VALUE("jitter", watch.jitter), VALUE("builds_seen", builds_seen));
#undef T
#define T struct weighted_sum
LAYOUT(weighted_sum, VALUE("sum", sum), VALUE("weight", weight), VALUE("peak", peak));
#undef T
#define T struct batched_launch
LAYOUT(batch, VALUE("shape", shape), VALUE("for_watch", for_watch), VALUE("duration_ns", duration_ns),
       VALUE("start_or_wait_ns", start_ns));
#undef T
#define T struct operation_state
LAYOUT(operations, VALUE("name", result.name, KEPT), VALUE("demangled_name", result.demangled_name, KEPT),
       CHOICE("kind", result.kind, KIND_COUNT, KEPT), CHOICE("direction", result.direction, DIRECTION_COUNT, KEPT),
       VALUE("api", api, KEPT), VALUE("device", result.device, KEPT),
       CHOICE("accelerator_type", result.accelerator_type, ACCELERATOR_CUSTOM + 1, KEPT),
       PART("metadata", result.metadata, kernel_metadata_layout, KEPT), VALUE("count", result.count),
       VALUE("succeeded", result.succeeded), VALUE("failed", result.failed), VALUE("unfinished", result.unfinished),
       VALUE("unsampled", result.unsampled), VALUE("untimed", result.untimed),
       VALUE("timed_on_host", result.timed_on_host), ROWS("errors", result.errors, error_layout),
       VALUE("overhead_ns", result.overhead_ns), VALUE("compile_ns", result.compile_ns),
       VALUE("replayed", result.replayed), VALUE("memory_required_bytes", result.memory_required_bytes),
       VALUE("bytes", result.bytes), VALUE("timed_bytes", result.timed_bytes), VALUE("small_count", result.small_count),
       VALUE("small_cost_ns", result.small_cost_ns), VALUE("exposed_ns", result.exposed_ns),
       VALUE("repeated_bytes", result.repeated_bytes), VALUE("returned_bytes", result.returned_bytes),
       VALUE("site", site), VALUE("site_votes", site_votes), VALUE("first_start_ns", first_start_ns),
       VALUE("last_end_ns", last_end_ns), VALUE("last_shape", last_shape), ROWS("shapes", shapes, shapes),
       ROWS("shape_keys", shape_keys, int_layout), PART("work_items_per_second", work_items_per_second, weighted_sum),
       PART("memory_bytes", memory_bytes, weighted_sum), ROWS("batch", batch, batch),
       PART("time_ns", without_batch.time_ns, stats_layout), PART("wait_ns", without_batch.wait_ns, stats_layout),
       ROWS("anomalies", without_batch.anomalies.worst, anomaly_layout),
       VALUE("anomaly_count", without_batch.anomalies.count));
#undef T
#define T struct scope_state
LAYOUT(scopes, VALUE("name", result.name, KEPT), VALUE("parent", parent, KEPT), VALUE("count", result.count),
       PART("time_ns", result.time_ns, stats_layout), VALUE("self_ns", result.self_ns), VALUE("device_ns", device_ns),
       VALUE("launches", launches), VALUE("transferred_bytes", transferred_bytes),
       VALUE("allocated_bytes", allocated_bytes));
#undef T
#define T struct site_state
LAYOUT(sites, VALUE("id", result.id, KEPT), VALUE("location", result.location, KEPT),
       ROWS("frames", result.frames, frame_layout, KEPT), VALUE("count", result.count),
       VALUE("host_ns", result.host_ns), VALUE("device_ns", result.device_ns), VALUE("api", api),
       VALUE("is_cited", is_cited, KEPT));
#undef T
#define T struct device_reading
LAYOUT(readings, VALUE("device", result.device), VALUE("allocated_bytes", result.allocated_bytes),
       VALUE("temperature_celsius", result.temperature_celsius), VALUE("power_watts", result.power_watts),
       VALUE("busy_ns", busy_ns), VALUE("unattributed_ns", unattributed_ns), ARRAY("idle_ns", idle_ns));
#undef T
#define T struct snapshot_state
LAYOUT(snapshots, VALUE("time_ns", time_ns), VALUE("cpu_ns", cpu_ns), VALUE("rss_bytes", result.rss_bytes),
       VALUE("threads", result.threads), VALUE("allocated_bytes", result.allocated_bytes),
       ROWS("devices", devices, readings), VALUE("launches_plus_one", launches_plus_one));
#undef T
#define T struct module
LAYOUT(modules, VALUE("path", path, KEPT), VALUE("build_id", build_id, KEPT),
       VALUE("python_function", python_function, KEPT));
#undef T
/* KEY keeps the process whole, where KEPT would clear its row. */
#define T struct aggregator
PUBLIC_LAYOUT(aggregator_layout, PART("session", profile.session, session_layout, KEPT),
              ROWS("processes", profile.processes, process_layout, KEY), VALUE("paused_ns", profile.host.paused_ns),
              PART("memory", profile.memory, memory_layout, KEPT), PART("builds", profile.builds, builds_layout),
              ARRAY("losses", profile.losses), ROWS("blocked_calls", profile.blocked_calls, blocked_layout),
              ROWS("timeline_gaps", profile.capture.timeline_gaps, timeline_gap_layout),
              PART("health", health, health_state_layout, KEPT), PART("samples", samples, samples_layout, KEPT),
              VALUE("begin_ns", begin_ns), VALUE("now_ns", now_ns),
              ROWS("kernels", operations[KIND_KERNEL], operations, KEPT),
              ROWS("transfers", operations[KIND_TRANSFER], operations, KEPT),
              ROWS("other_commands", operations[OPERATION_LISTS - 1], operations, KEPT),
              ROWS("devices", devices, devices, KEPT), ROWS("scopes", scopes, scopes, KEPT),
              ROWS("sites", sites, sites, KEPT), ROWS("modules", modules, modules, KEPT),
              ROWS("api", api, api_layout, KEPT), ROWS("snapshots", snapshots, snapshots),
              ROWS("totals", totals, counted_totals_layout, KEPT), ROWS("build_hashes", build_hashes, int_layout),
              ROWS("slots", slots, commands, KEPT), ROWS("events", events, listed_commands),
              ROWS("call_spans", calls.spans, call_spans), VALUE("calls_begin_ns", calls.begin_ns),
              VALUE("run_until_ns", calls.run_until_ns), VALUE("open_maps", calls.open_maps),
              VALUE("argument_call_ns", calls.argument_call_ns, KEPT), VALUE("untimed_ns", calls.untimed_ns),
              VALUE("paused", calls.paused, KEPT), PART("in_calls", calls.in_calls, interval_set),
              VALUE("waiting_ns", calls.waiting_ns), VALUE("commands", commands),
              VALUE("commands_ever", commands_ever, KEPT), VALUE("launches", launches),
              VALUE("launches_at_growth", launches_at_growth), VALUE("shapes", shapes),
              VALUE("growth_site", growth_site), VALUE("build_site", build_site), VALUE("repeat_site", repeat_site),
              VALUE("paused_since_ns", paused_since_ns), VALUE("sample_rate", sample_rate, KEPT),
              VALUE("snapshots_seen", snapshots_seen), VALUE("snapshot_stride", snapshot_stride),
              VALUE("begin_cpu_ns", begin_cpu_ns), VALUE("shared_memory", shared_memory, KEPT),
              VALUE("left_unasked", left_unasked), VALUE("extra_spans", calls.extra_spans),
              ROWS("own_spans", calls.own, own_spans), VALUE("own_until_ns", calls.own_until_ns),
              PART("in_own_work", calls.in_own_work, interval_set), VALUE("knows_overlap", knows_overlap, KEPT),
              ROWS("queues", queues, queues), ROWS("routes", flow.routes, routes),
              VALUE("new_uploads", flow.new_uploads), VALUE("first_build_ns", first_build_ns),
              VALUE("build_flaws", calls.build_flaws), VALUE("creation_flaws", calls.creation_flaws),
              ROWS("threads", threads.rows, threads), PART("thread_relation", threads.result, threads_layout));
#undef T
