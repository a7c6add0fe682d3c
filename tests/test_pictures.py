"""SVG and speedscope files, read by an XML parser, speedscope's schema and speedscope itself."""
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from browser import browser, console_errors, wait_for  # noqa: F401
from picture_support import (ODD_NAMES, ODD_STACKS, STACKS, STACKS_AFTER, folded, picture,
                             random_stacks)
from support import ROOT

SPEEDSCOPE = ROOT / "build/speedscope"


def need_speedscope():
    if not SPEEDSCOPE.exists():
        pytest.skip("needs speedscope: run tools/fetch-speedscope")


def svg_frames(path):
    """{the stack that a box stands on, by geometry alone: (its tooltip, its rectangle)}"""
    frames, last_in_row = {}, {}
    for group in ElementTree.parse(path).findall("{*}g"):
        tooltip, rect = group.find("{*}title").text, group.find("{*}rect").attrib
        x, y, width = (float(rect[key]) for key in ("x", "y", "width"))
        parent, left, right = last_in_row.get(y - 17, ((), 10, 1190))
        assert left <= x and x + width <= right + 0.52
        assert y not in last_in_row or last_in_row[y][2] <= x + 0.02
        stack = (*parent, tooltip.rsplit(" (", 1)[0])
        frames[stack], last_in_row[y] = (tooltip, rect), (stack, x, x + width)
    return frames


def speedscope_stacks(path):
    need_speedscope()
    jsonschema = pytest.importorskip("jsonschema", reason="needs python3-jsonschema")
    document = json.loads(path.read_text())
    jsonschema.validate(document, json.loads((SPEEDSCOPE / "file-format-schema.json").read_text()))
    [profile], frames = document["profiles"], document["shared"]["frames"]
    assert profile["endValue"] == sum(profile["weights"])
    return {tuple(frames[i]["name"] for i in sample): weight
            for sample, weight in zip(profile["samples"], profile["weights"], strict=True)}


def test_svg_boxes_nest_and_are_as_wide_as_their_weights(tmp_path):
    stacks = {stack: weight + 200 for stack, weight in random_stacks(200, names=5, seed=2).items()}
    totals = Counter()
    for stack, weight in stacks.items():
        totals.update({("all", *stack[:depth]): weight for depth in range(len(stack) + 1)})
    frames = svg_frames(picture(tmp_path, "svg", folded(stacks)))
    assert {stack: int(re.search(r"\((\d+)", tip)[1])
            for stack, (tip, _) in frames.items()} == totals
    for stack, (_, rect) in frames.items():
        assert float(rect["width"]) == pytest.approx(
            1180 * totals[stack] / totals["all", ], abs=0.51)


def test_svg_follows_filters_and_the_limit(tmp_path):
    path = picture(tmp_path, "svg", STACKS, options=["--ignore", "parse", "--percent-limit", "11"])
    assert {stack[-1] for stack in svg_frames(path)} == {"all", "idle", "main", "draw", "blend"}
    assert "Filters leave 50.00%" in path.read_text()
    path = picture(tmp_path, "svg", STACKS, options=["--focus", "absent"])
    assert not svg_frames(path) and "No samples" in path.read_text()


def test_svg_names_stay_text(browser, tmp_path):  # noqa: F811
    path = picture(tmp_path, "svg", f"{ODD_STACKS}main;no\uffffchar 50\nmain;{'語' * 99} 99\n")
    assert {stack[-1] for stack in svg_frames(path)} == {
        "all", "main", *ODD_NAMES.values(), "no\ufffdchar", "語" * 99}
    browser.get(path.as_uri())
    assert set(browser.execute_script(
        "return [...document.querySelectorAll('*')].map(e => e.tagName)")) == {
            "svg", "style", "g", "title", "rect", "text"}
    assert browser.execute_script("""
        return [...document.querySelectorAll('g text')].filter(text =>
            text.getBBox().width > text.previousSibling.getBBox().width).map(e => e.textContent)
        """) == []


def test_svg_comparison(tmp_path):
    path = picture(tmp_path, "svg", STACKS, STACKS_AFTER)
    frames = svg_frames(path)

    def redness(*stack):
        red, _, blue = bytes.fromhex(frames["all", "main", *stack][1]["fill"][1:])
        return red - blue

    assert redness("draw", "blend") > 100 and redness("parse", "parse") < -50
    assert abs(redness("parse", "read")) < 10
    assert "45.00%; +20.00 points from 25.00%" in frames["all", "main", "draw", "blend"][0]
    assert "12.00% of before was in stacks that are gone" in path.read_text()


@pytest.mark.parametrize("ending", ["html", "svg", "speedscope.json"])
def test_the_order_of_the_input_does_not_matter(tmp_path, ending):
    lines = folded(random_stacks(200, names=9, seed=3)).splitlines(keepends=True)
    first = picture(tmp_path, ending, "".join(lines)).read_bytes()
    assert picture(tmp_path, ending, "".join(reversed(lines))).read_bytes() == first


def test_speedscope_passes_its_schema_with_the_same_stacks(tmp_path):
    stacks = random_stacks(200, names=5, seed=4)
    assert speedscope_stacks(picture(tmp_path, "speedscope.json", folded(stacks))) == stacks
    odd = speedscope_stacks(picture(tmp_path, "speedscope.json", ODD_STACKS))
    assert {stack[-1] for stack in odd} == set(ODD_NAMES.values())
    assert speedscope_stacks(
        picture(tmp_path, "speedscope.json", STACKS, options=["--focus", "absent"])) == {}


@pytest.mark.unsanitized
@pytest.mark.chromium  # speedscope needs WebGL, which headless Firefox lacks
def test_speedscope_opens_it(browser, tmp_path):  # noqa: F811
    need_speedscope()
    path = picture(tmp_path, "speedscope.json", STACKS)
    browser.get(f"{(SPEEDSCOPE / 'index.html').as_uri()}#view=sandwich")
    wait_for(browser, lambda: browser.find_elements("id", "file"))[0].send_keys(str(path))
    wait_for(browser, lambda: re.search(r"50 \(50%\)\s*5 \(5.0%\)\s*parse",
                                        browser.find_element("tag name", "body").text))
