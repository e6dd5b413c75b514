"""The timeline of the HTML report, with the mouse and with the keyboard alone."""

import os
import re
from itertools import product
from signal import SIGKILL

import pytest
from pytest import approx

from harness import BUILD, MIB, clprof, load, profiled, recover, script, simulate, start, wait_until
from page_timeline import CONTROL, DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, SHIFT, Timeline, nanoseconds

STEP = "begin=step write=40000 launch=solve,{},4096,128 launch=tidy,#0000 finish host=3e6 end"
STEPS = f"30{{ {STEP.format('1e6')} }} {STEP.format('9e6')} 30{{ {STEP.format('1e6')} }}"


def open_timeline(page, *inputs, fragment="#at=timeline"):
    clprof("export", "-o", "report.html", *(inputs or ["run.clprof"]))
    return Timeline(page.open("report.html", fragment))


def launches(name):
    return [event for event in load().events if event.name == name]


def around(event):
    return f"{event.call_ns - 300_000}ns..{event.start_ns + event.end_ns - event.call_ns + 300_000}ns"


@pytest.fixture
def timeline(page):
    simulate(STEPS)
    return open_timeline(page)


def test_a_selected_command_tells_all_and_points_to_its_call(page, hand, timeline):
    launch = launches("solve")[7]
    timeline.go_to(hand, around(launch))
    timeline.select(hand, "Queue 1")
    title, facts = timeline.selection
    assert (title, facts["Global size"], facts["Local size"], facts["Scope"]) == ("solve", "4096", "128", "step")
    assert [nanoseconds(facts[name]) for name in ("Start", "Ran for", "Enqueued")] == \
        [launch.start_ns, 1_000_000, launch.call_ns]
    assert nanoseconds(facts["Waited to start"]) == approx(launch.start_ns - launch.queued_ns, rel=0.01)
    assert facts["Queue"].startswith("1 on Mock") and re.search(r"script\.c:\d+", facts["Source"])

    [[tail, head]] = timeline.painting()["arrows"]
    assert tail == approx(timeline.point("Calls", launch.call_ns), abs=2)
    assert head[0] == approx(timeline.point("Queue 1", launch.start_ns)[0], abs=2) and head[1] > tail[1]

    hand.press(page.find("#selection button", "Its call"))
    title, facts = timeline.selection
    assert (title, nanoseconds(facts["Start"])) == ("clEnqueueNDRangeKernel", launch.call_ns)
    hand.press(page.find("#selection button", "Its command, solve"))
    timeline.press_keys(LEFT)
    title, facts = timeline.selection
    assert (title, facts["Bytes"]) == ("clEnqueueWriteBuffer", "40,000 (39.1 KiB)")


def test_idle_time_is_labelled_and_the_legend_tells_each_colour(page, hand, timeline):
    hand.press(page.find("#overview .legend a", "host code outside OpenCL"))
    title, facts = timeline.selection
    assert title == "Idle: host code outside OpenCL" and timeline.shows_selection()
    assert nanoseconds(facts["Took"]) == approx(3e6, rel=0.02)
    assert facts["Next command"].startswith("clEnqueueWriteBuffer, from ")
    assert any(text.startswith("host code outside OpenCL") for text in timeline.painting()["texts"])
    legend, middle = timeline.legend(), nanoseconds(facts["Start"]) + 1.5e6
    assert timeline.colour_at("Device idle", middle) == legend["host code outside OpenCL"]
    launch = next(event for event in launches("solve") if event.start_ns > middle)
    assert timeline.colour_at("Queue 1", launch.start_ns + 500_000) == legend["solve"]
    assert len(set(legend.values())) == len(legend)
    assert "" not in timeline.labels


def test_findings_kernels_bars_and_anomalies_lead_to_their_place(page, hand, timeline):
    def follow(link):
        hand.press(link)
        assert timeline.shows_selection()
        return timeline.selection

    finding = page.find(".finding", "host_bound").find_element("css selector", "a")
    assert follow(finding)[0] == "Idle: host code outside OpenCL"
    title, facts = follow(page.find("#kernels a", "show"))
    assert (title, nanoseconds(facts["Ran for"])) == ("solve", 1_000_000)

    hand.press(page.find("#kernels tbody button", "solve"))
    slow = launches("solve")[30]
    for link in page.find("#kernels .detail table a"), page.find("#kernels .chart a", "1 launch from"):
        timeline.press_keys(ESCAPE)
        title, facts = follow(link)
        assert (title, nanoseconds(facts["Start"])) == ("solve", slow.start_ns)
    page.chromium.back()
    page.settle()
    assert timeline.selection[0] is None
    assert follow(page.find("#scopes a", "step"))[0] == "step"


def test_search_steps_through_the_matches(page, hand, timeline):
    hand.type(page.find("#find"), "TIDY ")
    starts = []
    for name in "Next", "Next", "Next", "Previous":
        hand.press(page.find(f"[aria-label='{name} match']"))
        assert timeline.selection[0] == "tidy" and timeline.shows_selection()
        starts.append(nanoseconds(timeline.selection[1]["Start"]))
    assert starts == [launches("tidy")[index].start_ns for index in (0, 1, 2, 1)]
    solve = launches("solve")[1]
    assert timeline.colour_at("Queue 1", solve.end_ns - 30_000) not in timeline.legend().values()

    hand.type(page.find("#find"), "no such thing")
    assert page.find("#timeline .complaint").text == "Nothing matches."
    hand.press(page.find("#timeline .legend button", "solve"))
    assert timeline.colour_at("Queue 1", solve.end_ns - 30_000) == timeline.legend()["solve"]


def test_going_to_a_time_and_sharing_the_view(page, hand, timeline):
    timeline.go_to(hand, "150")
    assert "with its unit" in page.find("#timeline .complaint").text
    timeline.go_to(hand, "-2ms")
    assert timeline.view == [load().session.elapsed_ns - 2e6, load().session.elapsed_ns]

    launch = launches("solve")[50]
    timeline.go_to(hand, f"{launch.start_ns + 400}ns..{launch.start_ns + 2400}ns")
    ticks = [nanoseconds(text) for text in timeline.painting()["texts"] if re.fullmatch(r"[\d. ]+ ms", text)]
    assert len(set(ticks)) == len(ticks) > 1 and timeline.view[0] <= min(ticks) < max(ticks) <= timeline.view[1]
    timeline.select(hand, "Queue 1")
    hand.type(page.find("#find"), "sol")
    hand.press(page.find("[aria-label='Zoom out']"))
    before = timeline.view, timeline.selection
    page.open("report.html", timeline.shared_fragment())
    assert (timeline.view, timeline.selection) == before and before[1][0] == "solve"
    assert timeline.shows_selection() and page.find("#find").get_attribute("value") == "sol"


def test_the_mouse_zooms_and_moves_but_the_wheel_scrolls_the_page(page, timeline):
    def turn_wheel(pixels, holding=None):
        x, y = timeline.point("Queue 1", sum(timeline.view) / 2)
        page.chromium.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": pixels,
            "modifiers": {CONTROL: 2}.get(holding, 0)})

    def drag(actions, pixels):
        actions.click_and_hold().move_by_offset(pixels, 0).release().perform()

    whole, top = timeline.view, page.script("return scrollY")
    turn_wheel(-40)
    page.wait_until("return scrollY < arguments[0]", top)
    assert timeline.view == whole

    launch = launches("solve")[30]
    # The driver's own double click is two single ones if the machine is slow.
    x, y = timeline.point("Queue 1", launch.start_ns + 4e6)
    for clicks, action in product([1, 2], ["mousePressed", "mouseReleased"]):
        page.chromium.execute_cdp_cmd("Input.dispatchMouseEvent",
                                      {"type": action, "x": x, "y": y, "button": "left", "clickCount": clicks})
    page.settle()
    assert timeline.span == approx(27e6)
    left, right = timeline.view
    drag(timeline.pointer_at("Queue 1", left + 0.75 * (right - left)), -100)
    assert timeline.view[0] > left and timeline.span == approx(27e6)
    turn_wheel(-200, holding=CONTROL)
    page.wait_until("return clprofTimeline.span < 20e6")

    before = timeline.span
    drag(page.actions().move_to_element(page.find("#timeline .axis")), 70)
    assert timeline.span == approx(before / 10, rel=0.1)


def test_the_keys_zoom_and_move(timeline):
    length = timeline.span
    timeline.press_keys("++", HOME)
    assert timeline.view == [0, length / 4]
    timeline.press_keys(RIGHT, holding=SHIFT)
    assert timeline.view[0] == approx(length / 20)
    timeline.press_keys("-", END)
    assert timeline.view == approx([length / 2, length])
    timeline.press_keys(LEFT, ENTER)
    assert timeline.selection[0] == "tidy" and timeline.span < length / 100 and timeline.shows_selection()


def test_the_tooltip_stays_in_the_window_and_follows_the_view(page, timeline):
    launch = launches("solve")[30]
    timeline.go_to(page.keyboard, f"{launch.start_ns - 8_000_000}ns..{launch.start_ns + 1_000_000}ns")
    timeline.press_keys(ESCAPE)
    page.script("clprofTimeline.labels.children[arguments[0]].scrollIntoView(false); scrollBy(0, 100)",
                timeline.row_index("Queue 1"))
    page.settle()
    timeline.pointer_at("Queue 1", launch.start_ns + 900_000).perform()
    tooltip = page.find("#tooltip")
    assert tooltip.text.startswith("solve\n") and page.is_in_window(tooltip)
    before = tooltip.text
    timeline.press_keys(HOME)
    assert tooltip.text != before


def test_what_hung_is_drawn_to_the_end(page, hand):
    process = start(script("begin=solving launch=fine finish launch=stuck,1e12 launch=behind say=waiting finish"),
                    driver="mock", preload=True)
    process.wait_for_output("waiting")
    wait_until(lambda: any((call.blocked_ns or 0) > 0 for call in recover().blocked_calls), "the blocked call")
    process.kill()
    timeline = open_timeline(page)
    assert page.find(".state").text == "not finalized"
    hand.press(page.find("#unfinished tr", "clFinish").find_element("css selector", "a"))
    assert timeline.view[1] == recover().session.elapsed_ns
    for label, name in ("Scopes", "solving"), ("Calls", "clFinish"), ("Queue 1, unfinished", "stuck"):
        assert timeline.colour_at(label, timeline.view[1] - timeline.span / 500)
        assert any(text.startswith(f"{name} (not seen to end)") for text in timeline.painting()["texts"])
    timeline.select(hand, "Queue 1, unfinished")
    assert timeline.selection[0] == "stuck (not seen to end)"


def test_sixteen_ranks_keep_the_axis_in_sight(page, hand):
    for rank in range(16):
        simulate(f"5{{ launch=work,1e6 finish }} {'signal=9' * (rank == 13)}", status=(0, -SIGKILL),
                 env={"PMI_RANK": rank, "PMI_SIZE": 16, "CLPROF_OUTPUT": "job/", "CLPROF_CORRELATION_ID": "job"})
    timeline = open_timeline(page, "job")
    assert timeline.labels[:14] == [f"rank {rank}{', not finalized' * (rank == 13)}" for rank in range(14)]
    assert timeline.labels[14].startswith("Calls of thread") and timeline.labels[-2:] == ["rank 14", "rank 15"]
    if hand is page.mouse:
        hand.press(page.find("#timeline .labels button", "rank 1"))
    else:
        timeline.press_keys(DOWN, ENTER)
    assert timeline.labels[2].startswith("Calls of thread")

    hand.press(page.find("#timeline button", "Fold or unfold all"))
    hand.type(page.find("#find"), "work")
    hand.press(page.find("[aria-label='Previous match']"))
    timeline.press_keys(ENTER)
    assert timeline.selection[1]["Process"] == "rank 15" and timeline.shows_selection()
    assert not page.is_in_window(page.find("#timeline .labels div")) and page.is_in_window(page.find("#timeline .axis"))
    assert any(text.startswith("work") for text in timeline.painting()["texts"])


def test_a_crowd_of_threads_is_folded_until_one_is_wanted(page):
    profiled([BUILD / "bench/load", "plain", 16, 16], driver="idle")
    timeline = open_timeline(page)
    assert [label for label in timeline.labels if "more" in label] == ["10 more threads", "10 more queues"]
    page.keyboard.type(page.find("#find"), "step_once")
    page.keyboard.send(ENTER * 8)
    page.settle()
    assert sum(label.startswith("Queue") for label in timeline.labels) == 16
    assert timeline.shows_selection()


def test_a_profile_alone_says_that_it_has_only_the_first_commands(page):
    simulate(STEPS, env={"CLPROF_MAX_EVENTS": 12})
    notice = clprof("export", "-o", "report.html", "run.json").err.strip().removeprefix("clprof: ")
    timeline = Timeline(page.open("report.html", "#at=timeline"))
    assert page.find("#timeline .warning").text.lower() == notice.lower() + "."
    assert any(text.startswith("Gap: ") for text in timeline.painting()["texts"])


def commands_within(page, from_ns, to_ns):
    """How many commands the page has in a stretch, one by one or in summaries."""
    return page.script("""const [from, to] = arguments, row = timelineData.rows.find(({kind}) => kind === 'queue');
        const [first, end] = row.groupsWithin(from, to);
        const items = Array.from({length: end - first}, (_, index) => row.itemsOf(first + index)).flat();
        return sum(items.filter(({start}) => from <= start && start <= to), (item) => item.count ?? 1)""",
                       from_ns, to_ns)


def test_a_gap_is_marked_and_the_end_of_a_killed_run_is_whole(page):
    # A lower limit keeps so few blocks that a segment which began before them may hold a part of the last second.
    simulate("1000{ 100{ launch=early,2e4 } finish } 20{ 100{ launch=late,5e5 } finish } signal=9", status=-SIGKILL,
             env={"CLPROF_MAX_CAPTURE": "3M"})
    profile = recover()
    timeline = open_timeline(page)
    gap = max(profile.capture.timeline_gaps, key=lambda gap: gap.end_ns - gap.start_ns)
    assert "capture limit" in page.find("#overview").text and page.all("#gaps a")
    timeline.go_to(page.keyboard, f"{gap.start_ns}ns..{gap.end_ns}ns")
    assert any(text.startswith("Gap: ") for text in timeline.painting()["texts"])
    page.mouse.press(page.find("#timeline button", "Last second"))
    assert timeline.view == [profile.session.elapsed_ns - 1e9, profile.session.elapsed_ns]
    # On a starved machine some launches come too fast to record, so the capture itself says how many there are.
    clprof("export", "--all-events", "-o", "all.json", "run.clprof")
    from_ns, to_ns = timeline.view
    last = [event for event in load("all.json").events if (event.start_ns or 0) >= from_ns]
    assert commands_within(page, from_ns, to_ns) == len(last)
    assert len(last) > 1990 or profile.losses.summarized


def test_a_long_run_is_summarized_with_exact_counts_and_every_link_holds(page):
    # The rare launches come after the start that the page keeps, and before the end.
    work, rare = "100{ launch=work,#00 } finish", "20{ launch=rare,1000 }"
    simulate(f"3000{{ {work} }} {rare} launch=rare,30000 {rare} 7000{{ {work} }}")
    timeline = open_timeline(page)
    held, whole = re.search(r"holds ([\d,]+) of the timeline's ([\d,]+)", page.find("#held").text).groups()
    assert whole == "1,000,041" and 300_000 < int(held.replace(",", "")) < 900_000
    assert os.path.getsize("report.html") < 32 * MIB

    for name in "work", "rare":
        page.mouse.press(page.find("#kernels tbody button", name))
    assert "1 anomaly" in page.find("#kernels").text and not page.all("#kernels .chart > g .bar")
    # An item that has a group is among its neighbours, and not alone in a summary.
    links = page.script("""return [...document.querySelectorAll('#overview a, #findings a, #kernels a')].map((link) =>
        itemOfKey(new URLSearchParams(link.getAttribute('href').slice(1)).get('pick')).group ?? link.outerHTML)""")
    assert len(links) > 40 and [link for link in links if isinstance(link, str)] == []

    from_ns, to_ns = page.script("""const row = timelineData.rows.find(({kind}) => kind === 'queue');
        const summary = row.summaryOf(row.groups.counts.findIndex((_, group) => !row.isHeld(group)));
        return [summary.start, summary.end]""")
    timeline.go_to(page.mouse, f"{from_ns}ns..{to_ns}ns")
    timeline.select(page.mouse, "Queue 1")
    summarized = int(re.fullmatch(r"(\d+) commands, summarized", timeline.selection[0])[1])
    arguments = page.find("#selection code").text.replace("FILE", "run").split()[1:]
    for _ in range(5):
        assert 0 < timeline.painting()["boxes"] < 3 * 1024 * len(timeline.labels)
        timeline.press_keys("---")

    clprof(*arguments)
    os.remove("run.clprof")
    offset_ns = int(arguments[arguments.index("--from") + 1].removesuffix("ns"))
    assert not page.open("part.html").all("#held")
    assert commands_within(page, from_ns - offset_ns, to_ns - offset_ns - 1) == summarized
