"""The daemon's page on made-up history, in which every window has a function of its own."""
import base64
import itertools
import os
import re
import subprocess
import time

import pytest

from browser import browser, set_screen, use_mouse  # noqa: F401
from harness import Folded, new_directory, run
from history_page import DOWN, ENTER, LEFT, PAGE_UP, RIGHT, SHIFT, visiting
from picture_support import Page
from serving import (OLD_LENGTH, OLD_WINDOWS, SHOWN_FUNCTION, SHOWN_PROGRAM, TOKEN, ms, serving,
                     serving_with_token, write_history, write_windows)
from support import need, need_root

pytestmark = pytest.mark.unsanitized

HOUR, DAY = 3600, 86400


@pytest.fixture
def visit(browser):  # noqa: F811
    return lambda *arguments, **options: visiting(browser, *arguments, **options)


@pytest.fixture(scope="module")
def guarded():
    with serving_with_token() as daemon:
        yield daemon


@pytest.fixture(scope="module")
def day():
    """Three services, then a gap of two hours, a burst of ten seconds, and ten recent minutes.

    The daemon is in a zone that no browser of the tests has.
    """
    need_root()
    store = new_directory() / "store"
    start = int(time.time()) // HOUR * HOUR - 22 * HOUR
    services = ("-s", 30, "-u", 3, "-t", 0)
    write_windows(store, start, HOUR // 2, 20, *services)
    write_windows(store, start + 12 * HOUR, 10, 60, "-p", 33, *services)
    write_windows(store, start + 12 * HOUR + 600, 600, 5, "-d", *services[:-1], 1)
    write_windows(store, start + 13 * HOUR, HOUR, 8, "-d", *services[:-1], 8)
    starts = write_history(store, "-d", "-t", 10)
    with serving(store, env={**os.environ, "TZ": "XYZ-11:17"}) as daemon:
        daemon.start, daemon.burst, daemon.starts = start, start + 12 * HOUR + 320, starts
        daemon.recent = f"view={span(starts[0], starts[-1] + OLD_LENGTH)}"
        yield daemon


def span(start, end):
    return f"{ms(start)}-{ms(end)}"


def test_logging_in_choosing_spans_and_going_back(guarded, visit):
    guarded.work("mmmo")
    guarded.wait_for_windows()
    starts = guarded.starts
    with visit(guarded, f"view={span(starts[0], starts[-1] + OLD_LENGTH)}", ["401"]) as page:
        for token, fault in [("x" * 40000, "at most 1024"), ("wrong", "That is not its token."),
                             ("tökén", "ASCII")]:
            page.log_in(token)
            page.wait_for_text("#login-fault", fault)
        page.log_in(TOKEN)

        # At first it shows the last minutes, which have the puppet.
        page.choose_function(SHOWN_FUNCTION)
        assert SHOWN_PROGRAM in page.in_report("#functions td")
        page.wait_for_text("#plotted", SHOWN_FUNCTION)
        assert page.in_report("img") == page.texts("img") == []
        assert len(page.texts("#bars g")) == OLD_WINDOWS

        page.drag(0.35, 0.15)
        page.wait_for_windows(starts[1:4])
        assert "(3 min)" in page.text("#covers")
        page.press(RIGHT)
        page.wait_for_windows(starts[2:5])
        page.drag(0.75, 0.85, shift=True)
        page.wait_for_windows(starts[2:5] + starts[7:9])
        assert page.texts("#marks text") == ["Before", "After"] and not page.text("#warnings")

        page.press("/")
        page.press(f"at_{starts[8]}")
        page.wait_for_windows([starts[8]])
        page.driver.refresh()
        page.wait_for_windows([starts[8]])
        assert page.in_report("#matched")[0].startswith("0.00% → 50.00%")
        page.driver.back()
        page.wait_for_windows(starts[2:5])

        page.find("#compare").click()
        page.drag(0.05, 0.05)
        page.wait_for_windows([starts[0], *starts[2:5]])
        assert f"base={span(starts[0], starts[1])}" in page.driver.current_url
        page.find("#narrow").click()
        page.until(lambda: len(page.texts("#bars g")) == 5)
        page.driver.back()
        page.until(lambda: len(page.texts("#bars g")) == OLD_WINDOWS)
        assert TOKEN not in page.driver.current_url
        page.driver.execute_script("sessionStorage.clear()")


def test_the_token_as_a_password_in_the_address(guarded, visit):
    guarded.work("o")
    guarded.wait_for_windows()
    url = guarded.url.replace("//", f"//any:{TOKEN}@")
    with visit(guarded, "last=900000&group=comm", ["401"], url) as page:
        page.until(lambda: SHOWN_FUNCTION in page.functions())
        page.until(lambda: any(name.startswith("<img src=y>") for name in page.legend()))
        assert page.texts("img") == []
        assert TOKEN not in page.driver.current_url and "last=900000" in page.driver.current_url
        page.driver.execute_script("sessionStorage.clear()")


def test_a_days_burst_is_seen_and_traced_to_its_cause(day, visit):
    with visit(day, "last=86400000&group=unit") as page:
        page.until(lambda: page.legend().get("burst.service") == "up to 4 cores")
        assert {f"worker{number}.service" for number in range(3)} < set(page.legend())
        assert page.texts("#rule text") == ["2 cores"]
        spike = max(page.boxes("#peaks rect"), key=lambda box: box["height"])
        assert spike["width"] >= 2 and spike["height"] > 80

        # Its windows have become a minute by now.
        use_mouse(page.driver, (spike["x"] + 1, spike["y"] + 20), "down", "up")
        page.wait_for_text("#covers", "(60 s)")
        assert f"span={span(day.burst, day.burst + 10)}" in page.driver.current_url

        page.choose("#group", "pid")
        page.until(lambda: "burst (999)" in page.legend())
        page.click("#legend [data-key='pid=999']")
        page.until(lambda: list(page.legend()) == ["burst (999)"])
        page.until(lambda: sorted(page.functions()) == ["burst", "main"])
        assert "0.667 cores" in page.in_report("#functions td")

        page.click("#filters button")
        page.choose("#group", "tenant")
        page.until(lambda: next(iter(page.legend()), "") == "tenant0")
        page.find("#filter").send_keys(" tenant != tenant0 ", ENTER)
        page.until(lambda: set(page.legend()) == {"tenant1", "tenant2", "no tenant"})
        assert not page.boxes("#chart .row0"), "the others keep their colours"


def test_a_chosen_function_is_plotted_from_when_it_began(day, visit):
    start = day.burst - 320
    with visit(day, f"last=86400000&span={span(start, start + 600)}") as page:
        page.choose_function("burst")
        page.wait_for_text("#plotted", "up to 0.067 cores")
        [step] = [box for box in page.boxes("#plot .self") if box["height"]]
        spike = max(page.boxes("#peaks rect"), key=lambda box: box["height"])
        assert step["left"] <= spike["left"] <= step["right"]

        page.find("#narrow").click()
        page.wait_for_text("#plotted", "up to 0.667 cores")
        page.choose_function("main")
        page.wait_for_text("#plotted", "mainup to")
        assert not any(box["height"] for box in page.boxes("#plot .self"))


def test_a_long_span_comes_from_digests_unless_told_otherwise(day, visit):
    with visit(day, f"view={span(day.start, day.start + 21 * HOUR)}") as page:
        page.summary()
        page.press("a")
        page.wait_for_text("#warnings", "Nothing was recorded for 2 h of this 21 h.")
        coarse = page.summary()
        assert "recorded for 68400 s" in coarse and page.find("#coarse").is_displayed()
        page.find("#exact").click()
        page.until(lambda: page.functions() and not page.find("#coarse").is_displayed())
        assert page.summary() == coarse


def test_a_gap_says_that_nothing_was_recorded(day, visit):
    view = f"view={span(day.start + 9 * HOUR, day.start + 13 * HOUR)}"
    with visit(day, view, ["404"]) as page:
        page.wait_for_text("#bands text", "nothing recorded")
        page.drag(0.4, 0.6)
        page.wait_for_text("#message", "Nothing was recorded in ")
        assert not page.texts("iframe") and len(page.texts("#marks rect")) == 1


def test_comparisons_that_share_samples_are_warned_of(day, visit):
    first, minute = day.starts[0], day.burst - 20
    overlapping = f"base={span(first, first + 180)}&span={span(first + 120, first + 300)}"
    with visit(day, overlapping) as page:
        page.wait_for_text("#warnings", "The spans overlap")
        page.until(lambda: "Both sides hold the same 1m," in " ".join(page.in_report("#notices")))
    merged = f"base={span(minute, minute + 10)}&span={span(minute + 30, minute + 40)}"
    with visit(day, merged) as page:
        page.wait_for_text("#warnings", "one merged piece of the history")


def test_comparing_by_keyboard_shows_what_vanished_in_one_zone(day, visit):
    starts = day.starts
    with visit(day, f"{day.recent}&span={span(starts[6], starts[8])}") as page:
        page.wait_for_windows(starts[6:8])
        page.press("c")
        page.press(LEFT)
        page.wait_for_windows(starts[4:8])
        page.press(PAGE_UP)
        page.wait_for_windows(starts[2:4] + starts[6:8])
        page.find("#timeline").send_keys(SHIFT, LEFT)
        page.wait_for_windows([starts[2], *starts[6:8]])

        assert page.functions()[0] == f"at_{starts[2]}"
        assert page.in_report("#unseen") == ["100.00% is in stacks seen only before"]
        zone = page.text("#zone").removeprefix("Times in ")
        times = re.findall(r"(\d\d:\d\d:\d\d) –", page.text("#covers"))
        assert len(times) == 2 and page.text("#covers").count(zone) == 2
        assert all(f"{clock} {zone}" in page.summary() for clock in times)
        assert "+1117" not in page.summary()


def test_back_undoes_a_zoom_in_the_graph(day, visit):
    with visit(day, f"{day.recent}&span={span(*day.starts[:2])}") as page:
        page.wait_for_windows(day.starts[:1])
        page.driver.switch_to.frame(page.find("iframe"))
        page.find("#graph").send_keys(DOWN, DOWN, ENTER)
        page.driver.switch_to.default_content()
        page.until(lambda: page.in_report("#reset[aria-disabled=false]"))
        page.driver.back()
        page.until(lambda: page.in_report("#reset[aria-disabled=true]"))
        assert "zoom" not in page.driver.current_url


def test_the_plain_address_stays_with_the_last_minutes(day, visit):
    day.work("m")
    day.wait_for_windows()
    with visit(day) as page:
        assert "child_work" not in page.until(page.functions)
        day.work("f")
        day.wait_for_windows()
        assert "span=" not in page.driver.current_url
        page.driver.refresh()
        page.until(lambda: "child_work" in page.functions())


def download(page, name):
    """What the browser is given to save, and under which name."""
    page.driver.execute_script("""
        const create = URL.createObjectURL, reader = new FileReader();
        window.saved = null;
        URL.createObjectURL = blob => (reader.readAsDataURL(blob), create(blob));
        HTMLAnchorElement.prototype.click = function () {
            URL.createObjectURL = create;
            reader.onload = () => window.saved = [this.download, reader.result];
        }""")
    page.find("#download summary").click()
    page.find(f"#downloads [aria-label='{name}']").click()
    name, address = page.until(lambda: page.driver.execute_script("return window.saved"))
    path = new_directory() / name
    path.write_bytes(base64.b64decode(address.partition("base64,")[2]))
    return path


@pytest.mark.long
def test_either_side_and_the_comparison_can_be_saved(day, visit):
    need("go")
    old, new = day.starts[0], day.starts[2]
    with visit(day, f"base={span(old, old + 60)}&span={span(new, new + 60)}") as page:
        page.wait_for_windows([old, new])
        saved = {(side, form): download(page, f"{side} as {form}")
                 for side in ("Before", "After", "Comparison") for form in ("Page", "pprof")}
        driver = page.driver
    for side, start in ("Before", old), ("After", new):
        folded = Folded(run("report", saved[side, "pprof"], "-f", status=0).stdout)
        assert list(folded.stacks) == [f"app;main;at_{start}"]
    for side, starts in ("Before", [old]), ("After", [new]), ("Comparison", [old, new]):
        names = Page(driver, saved[side, "Page"]).texts("#functions td.name")
        assert sorted(name for name in names if "at_" in name) == [f"at_{at}" for at in starts]
    top = subprocess.check_output(["go", "tool", "pprof", "-top", saved["Comparison", "pprof"]],
                                  text=True)
    assert re.search(rf"-10.10ms +100%.* at_{old}", top), top
    assert re.search(rf" 10.10ms +100%.* at_{new}", top), top


def test_a_narrow_window_has_a_readable_axis(day, visit):
    spans = f"base={span(*day.starts[:2])}&span={span(*day.starts[1:3])}"
    with visit(day, f"last=86400000&{spans}") as page:
        page.summary()
        for width in 320, 500, 800:
            set_screen(page.driver, width)
            page.until(lambda: width - 100 < page.boxes("#marks .span")[0]["right"] < width)
            [chart] = page.boxes("#timeline")
            for labels in page.boxes("#ticks text"), page.boxes("#marks text"):
                assert labels and labels[-1]["right"] <= chart["right"]
                assert all(a["right"] < b["left"] for a, b in itertools.pairwise(labels))
            assert page.driver.execute_script("return document.body.scrollWidth") <= width


@pytest.mark.long
def test_cycles_are_cores_where_the_cpu_time_is_known(tmp_path, visit):
    store, start = tmp_path / "store", int(time.time()) // HOUR * HOUR - 3 * HOUR
    write_windows(store, start, 60, 30, "-c", -1, "-d")
    write_windows(store, start + HOUR, 60, 30, "-c", 3, "-d")
    with serving(store) as daemon:
        for since, rate in (start, "168K events a second"), (start + HOUR, "3 cores"):
            with visit(daemon, "view={0}&span={0}".format(span(since, since + 1800))) as page:
                page.choose_function("main")
                assert page.legend() == {"app": rate} and page.text("#event") == "cycles"
                page.wait_for_text("#plotted", f"up to {rate}")
                assert ("3.00 cores" in page.summary()) == (rate == "3 cores")
