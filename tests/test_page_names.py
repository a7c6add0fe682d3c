"""How the page shows names, and finds them."""
import json
import random
from xml.etree import ElementTree

import pytest

from browser import browser  # noqa: F401
from picture_support import fixture_open_page  # noqa: F401
from picture_support import STACKS, picture

pytestmark = pytest.mark.unsanitized

ARGUMENTS = ", ".join(["llvm::DenseMapInfo<llvm::Value const*, void>"] * 8)
LONG = f"bool llvm::a_long_namespace::detail::DenseMapBase<{ARGUMENTS}>::lookup<int>(int) const"
SHORT = "llvm::a_long_namespace::detail::DenseMapBase::lookup"
# Each is too long for its box, and the second is what must be left of it.
QUALIFIED = {
    LONG: "lookup",
    "<alloc::collections::btree::map::BTreeMap<K, V> as core::ops::Drop>::drop": "drop",
    "tokio::runtime::scheduler::multi_thread::run::{{closure}}": "run::{{closure}}",
    "github.com/prometheus/prometheus/tsdb.(*Head).compact": "compact",
    "org.apache.catalina.core.StandardWrapperValve.invoke": "invoke",
    "some_namespace::another_namespace::Matrix<int>::operator<<(int)": "operator<<",
}


def labels(page):
    """What is written in the boxes."""
    return page.driver.execute_script("""
        const pen = document.getElementById('canvas').getContext('2d'), written = [];
        pen.fillText = text => written.push(text);
        document.getElementById('graph').dispatchEvent(new Event('scroll'));
        delete pen.fillText;
        return written""")


def test_a_box_keeps_the_functions_own_name(open_page, tmp_path):
    stacks = "".join(f"app;{name} {20 - i}\n" for i, name in enumerate(QUALIFIED))
    stacks += "app;a_very_long_name_of_a_function_in_plain_c.isra.0 14\n"
    *qualified, plain = labels(open_page(stacks))[2:]
    for label, own in zip(qualified, QUALIFIED.values(), strict=True):
        assert label.endswith(own) and len(label) < 40
    assert plain.startswith("a_very_long") and plain.endswith("…")
    boxes = ElementTree.parse(picture(tmp_path, "svg", stacks)).findall("{*}g/{*}text")
    assert any(box.text.endswith("MapBase::lookup") for box in boxes)


def test_a_row_keeps_it_too_and_the_whole_name_is_at_hand(open_page):
    page = open_page(f"app;{LONG} 1\n")
    assert list(page.rows("functions")) == [SHORT]
    tooltip = page.point(0.5, 2, click=True)
    assert (tooltip[0], tooltip[-1], page.find("#chosen-full").text) == (SHORT, LONG, LONG)
    page.press("n")
    assert list(page.rows("functions")) == [LONG] == page.status()[:1]
    assert page.driver.execute_script("""
        const own = document.querySelector('#functions .own');
        return [own.textContent, own.scrollWidth <= own.clientWidth]
        """) == ["::lookup<int>(int) const", True]
    assert list(open_page(f"app;{LONG} 1\n", options=["--full-names"]).rows("functions")) == [LONG]


def test_inlined_copies_have_the_rows_of_the_table(open_page, tmp_path):
    stacks = "app;a;hash 5\napp;a;hash_[i] 20\napp;b;hash_[i];hash 10\napp;b;hash_[i];c 65\n"
    [event] = json.loads(picture(tmp_path, "json", stacks).read_text())["events"]
    assert len(event["rows"]) == 5
    assert open_page(stacks).rows("functions") == {
        row["symbol"] + " (inlined)" * row["inlined"]: [f"{row['total']}.00%", f"{row['self']}.00%"]
        for row in event["rows"]}


def test_a_search_is_for_text_until_the_switch_is_on(open_page):
    page = open_page(f"app;[truncated];read 3\napp;operator()(int) 5\napp;operator<< 7\n"
                     f"app;{LONG} 11\napp;apply 74\n")
    for text, found in [("[truncated]", "3.00% matched, in 1 name"), ("operator()", "5.00%"),
                        ("mapbase::lookup", "11.00%"), ("Value const*", "11.00%"),
                        ("read|apply", "No match as text: try Regex")]:
        assert page.search(text).startswith(found)
    page.find("#toggle-regex").click()
    page.reload()
    assert page.find("#toggle-regex").get_attribute("aria-pressed") == "true"
    assert page.texts("#matched") == ["77.00% matched, in 2 names"]
    assert page.search("op(") == "Not a valid pattern" and len(page.rows("functions")) == 6
    assert page.search("(?!a)") == "Patterns cannot use (?!"


def test_a_search_leaves_out_the_command(open_page):
    page = open_page("clang;clang_parse 1\nclang;emit 3\n", state="search=clang")
    assert page.texts("#matched") == ["25.00% matched, in 1 name"]


def test_patterns_that_would_never_end_do(open_page):
    rng = random.Random(1)
    noise = "".join(rng.choices("xy", k=200_000))
    page = open_page(f"app;{'a' * 500_000} 2\napp;find 1\napp;{noise} 1\n", state="regex=on")
    assert page.search(".*.*find") == "25.00% matched, in 1 name"
    assert page.search("(a+)+b") == "No match"
    for text in "x.{40}z", "((a{999}){999}){999}":
        assert page.search(text) == "The pattern is too complex"


def test_patterns_match_what_the_browsers_own_do(open_page):
    rng = random.Random(2)

    def pattern(depth):
        def piece():
            if rng.random() < 0.15:
                return rng.choice(["^", "$", r"\b", r"\B"])
            atom = (f"({rng.choice(['', '?:'])}{pattern(depth - 1)})"
                    if depth and rng.random() < 0.3 else
                    rng.choice(["a", "B", ":", ".", "[ab]", r"[^\]a]", r"\w", r"\(", r"\x61", "é"]))
            return atom + rng.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{1,}", "{0,2}"])
        return "|".join("".join(piece() for _ in range(rng.randint(1, 4)))
                        for _ in range(rng.randint(1, 2)))

    texts = ["".join(rng.choices("aAb:(]É", k=rng.randrange(7))) for _ in range(60)]
    wrong, matches = open_page(STACKS).driver.execute_script("""
        const [patterns, texts] = arguments, wrong = [];
        let matches = 0;
        for (const pattern of patterns) {
            const ours = nameTest(pattern, true), theirs = new RegExp(pattern, 'i');
            matches += texts.filter(text => ours(text)).length;
            wrong.push(...texts.filter(text => ours(text) !== theirs.test(text))
                .map(text => [pattern, text]));
        }
        return [wrong.slice(0, 5), matches]""", [pattern(2) for _ in range(500)], texts)
    assert wrong == [] and 5_000 < matches < 25_000
