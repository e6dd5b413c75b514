"""Past its limit a capture keeps the start of the run, its end, and the surroundings of its worst anomalies."""

import csv
import os
from pathlib import Path
from signal import SIGKILL

import pytest

from harness import MIB, clprof, load, load_trace, need, profiled, recover, simulate, slow
from profiles import only

# About 9 MiB of records, and then a last second of 2,000 launches.
EARLY = "1500{ 200{ launch=early,1000 } finish }"
LAST_SECOND = "host=2e9 20{ 100{ launch=late,4e5 } finish }"
LIMIT = {"CLPROF_MAX_CAPTURE": "4M"}


def skip_if_starved(profile):
    # A writer that waits in vain for a block adds to totals, which are in no timeline.
    if profile.losses.summarized:
        pytest.skip("the machine was too busy for clprof to record every launch singly")


def table(*arguments):
    rows = list(csv.DictReader(clprof("export", "--format", "csv", "-o", "-", *arguments).out.splitlines()))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def assert_keeps_both_ends(reason, early=300_000):
    whole = recover()
    skip_if_starved(whole)
    assert whole.kernel("early").time_ns.pick("count total") == [early, early * 1000]
    assert whole.kernel("late").time_ns.pick("count total") == [2000, 8e8]
    assert not whole.capture.incomplete
    gap = only(whole.capture.timeline_gaps)
    assert whole.capture.pick("timeline_end_ns timeline_end_reason") == [gap.start_ns, reason]
    assert 0 < gap.start_ns < gap.end_ns < whole.session.elapsed_ns - 2.8e9
    assert recover("--to", f"{gap.start_ns // 2}ns", "run.clprof").kernel("early").succeeded > 100
    last = recover("--last", "1s", "run.clprof")
    assert only(last.kernels).pick("name count succeeded") == ["late", 2000, 2000]
    assert (last.session.elapsed_ns, last.devices[0].busy_ns, last.capture.timeline_gaps) == (1e9, 8e8, [])
    last.assert_account_adds_up()
    return whole, gap


def test_after_a_kill_every_output_has_the_end_and_marks_the_gap():
    simulate(f"{EARLY} {LAST_SECOND} signal=9", env=LIMIT, status=-SIGKILL)
    whole, gap = assert_keeps_both_ends("capture_limit")
    # The file ends in the reserve, which is a hole.
    assert len(Path("run.clprof").read_bytes().rstrip(b"\0")) < 7 * MIB and os.path.getsize("run.clprof") < 24 * MIB
    assert "and resumes at" in clprof("report", "run.clprof").out
    assert "This is a window of 1.00 s" in clprof("report", "--last", "1s", "run.clprof").out

    # Each margin is longer than a round of launches and its wait, so it holds some wherever the gap falls.
    around = ["--from", f"{gap.start_ns - 250_000}ns", "--to", f"{gap.end_ns + 250_000}ns", "run.clprof"]
    assert "and resumes at" in clprof("export", "-o", "t.trace.json", *around).err
    marked = only([event for event in load_trace("t.trace.json") if event.get("cat") == "gap"])
    assert (marked.ts, marked.dur) == (250, (gap.end_ns - gap.start_ns) / 1000)
    spanning = recover(*around)
    assert 0 < spanning.launches < 1000
    assert (spanning.devices[0].utilization, spanning.in_flight) == (None, [])

    inside = ["--from", f"{gap.start_ns + 1}ns", "--to", f"{gap.end_ns - 1}ns", "run.clprof"]
    assert "does not keep the records of that window" in clprof("report", *inside, status=2).err
    narrowed = recover("--from", f"{gap.start_ns + 1}ns", "run.clprof")
    assert narrowed.session.elapsed_ns == whole.session.elapsed_ns - gap.end_ns
    assert recover("--last", "1h", "run.clprof").launches == 302_000

    assert [row["name"] for row in table("--all-events", "--last", "1s", "run.clprof")] == ["late"] * 2000
    assert int(only(table("run.clprof"), kind="gap")["total_ns"]) == gap.end_ns - gap.start_ns
    listed = only(table("--all-events", *around), kind="gap")
    assert (listed["pid"], listed["start_ns"], listed["local_size"]) == (str(gap.pid), "250000", "")


@slow
@pytest.mark.timeout(1800)
def test_two_hundred_million_launches_at_the_default_limit():
    simulate(f"1e6{{ 200{{ launch=early,1000 }} finish }} {LAST_SECOND} signal=9", status=-SIGKILL)
    assert os.path.getsize("run.clprof") <= 1024 * MIB
    assert_keeps_both_ends("capture_limit", early=200_000_000)
    os.remove("run.clprof")


def test_the_process_knows_the_same_gap_and_the_history_covers_it():
    simulate(f"{EARLY} {LAST_SECOND}", env={**LIMIT, "CLPROF_SAMPLE_INTERVAL": "10ms"})
    whole, _ = assert_keeps_both_ends("capture_limit")
    assert load().capture == whole.capture
    assert sum(snapshot.launches for snapshot in whole.system_snapshots) == 302_000


def test_the_disk_runs_short():
    simulate(f"{EARLY} {LAST_SECOND} signal=9", hardship=("disk", 6 * MIB), status=-SIGKILL)
    assert os.path.getsize("run.clprof") <= 6 * MIB
    assert_keeps_both_ends("disk")


def test_another_program_fills_the_disk():
    need(["unshare", "-rm", "true"])
    os.mkdir("small")
    fill = "until [ -e half ]; do sleep 0.01; done; cat /dev/zero >small/filler; touch full"
    on_small_disk = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size=40m none small && {{ ({fill}) & '
                     '"$@" | { read -r line; touch half; }; cp small/run.clprof .; }', "sh"]
    result = simulate(f"{EARLY} say=half await=full {EARLY.replace('early', 'more')} {LAST_SECOND} signal=9",
                      wrapper=on_small_disk, env={"CLPROF_OUTPUT": "small/run.json"})
    whole, _ = assert_keeps_both_ends("disk")
    assert whole.kernel("more").count == 300_000
    assert "it keeps the start and the most recent part" in result.err


def test_on_a_network_file_system():
    simulate(f"{EARLY} {LAST_SECOND} signal=9", hardship="nfs", env=LIMIT, status=-SIGKILL)
    assert_keeps_both_ends("capture_limit")


def test_the_worst_anomaly_is_kept_with_what_surrounds_it():
    third = EARLY.replace("1500", "1000")
    simulate(f"{third} launch=early,5e6 {third} {third}", env={"CLPROF_MAX_CAPTURE": "20M"})
    whole = load()
    skip_if_starved(whole)
    before, after = whole.capture.timeline_gaps
    anomaly = only(whole.kernel("early").anomalies)
    assert before.end_ns < anomaly.time_ns < after.start_ns
    near = recover(f"--from={anomaly.time_ns - 1_000_000}ns", f"--to={anomaly.time_ns + 6_000_000}ns", "run.clprof")
    assert near.kernel("early").time_ns.max == 5e6
    assert near.launches > 400


def test_the_last_moments_of_a_hung_job_show_what_it_waits_for():
    simulate("begin=outer 10{ launch=a } finish begin=inner launch=hangs,1e15 launch=behind host=6e10 "
             "flush begin=unseen signal=9", status=-SIGKILL)
    last = recover("--last", "1s", "run.clprof")
    assert [event.name for event in last.in_flight] == ["hangs", "behind"]
    assert last.devices[0].utilization is None
    clprof("export", "--last", "1s", "-o", "t.trace.json", "run.clprof")
    drawn = [(event.cat, event.name, event.ts, event.dur) for event in load_trace("t.trace.json")
             if event.ph == "X" and event.cat in ("in_flight", "unfinished")]
    assert sorted(drawn) == [("in_flight", "hangs", 0, 1e6), ("unfinished", "inner", 0, 1e6),
                             ("unfinished", "outer", 0, 1e6), ("unfinished", "unseen", 1e6, 0)]


def test_the_last_moments_of_several_processes_are_the_same_moments():
    for rank, steps in enumerate(["launch=gone finish", "host=1e12 launch=before finish host=2e9 launch=last finish"]):
        simulate(steps, env={"PMIX_RANK": rank, "PMIX_NAMESPACE": "job", "CLPROF_OUTPUT": "job/"})
    assert recover("--last", "1s", "job").counts == [("last", 1)]
    assert "cannot go with" in clprof("report", "--last", "1s", "--to", "2s", "job", status=2).err


def test_a_named_session_that_begins_past_the_limit_has_its_timeline():
    options = ["OUTPUT=batch.json", "FORMAT=json,perfetto,trace", "MAX_EVENTS=0"]
    profiled(["subject", "late_batch", 300_000, 500, *options], driver="mock", env=LIMIT)
    skip_if_starved(load())
    assert load().capture.timeline_gaps and not load("batch.json").capture.timeline_gaps
    assert sum(event.get("cat") == "kernel" for event in load_trace("batch.trace.json")) == 500
