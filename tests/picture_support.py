"""Inputs for the tests of pictures, and the page as a user handles it."""
import itertools
import random
from urllib.parse import parse_qsl

import pytest

from browser import use_mouse, wait_for
from support import bpfprof

ROW_HEIGHT = 20
# WebDriver's codes for keys.
LEFT, UP, RIGHT, DOWN = "\ue012\ue013\ue014\ue015"
BACKSPACE, ENTER, ESCAPE = "\ue003\ue007\ue00c"

# Weights add up to 100. "parse" is recursive, and "alloc" has two callers.
STACKS = """\
main;parse;parse;alloc 30
main;parse;read_[k] 15
main;parse 5
main;draw;alloc 10
main;draw;blend_[i] 25
main;operator()(a*, b[]) 3
idle 12
"""
# Twice as long a run. "blend" goes from 25% to 45%, and the 12% of "idle" are gone.
STACKS_AFTER = """\
main;parse;parse;alloc 44
main;parse;read_[k] 30
main;parse 10
main;draw;alloc 20
main;draw;blend_[i] 90
main;operator()(a*, b[]) 6
"""
# As typed, and as shown.
ODD_NAMES = {name: name for name in (
    "</script><script>document.title='run'</script>", "<!--<script>", "<img src=x onerror=a()>",
    "]]></text><a>&amp", "\"'\\u0041\\", "__proto__", "日本語😀", "%s%n${x}")}
ODD_NAMES |= {"esc\x1b[31mape": "esc [31mape", "bi\u202edi\u2066rec\u2028tion": "bi di rec tion"}
ODD_STACKS = "".join(f"main;{name} {100 - i}\n" for i, name in enumerate(ODD_NAMES))


def picture(directory, ending, *texts, options=()):
    """The file made from folded stacks; from two texts, their comparison."""
    inputs = [directory / f"{name}.folded" for name in ("old", "new")[:len(texts)]]
    for path, text in zip(inputs, texts):
        path.write_text(text)
    output = directory / f"picture.{ending}"
    bpfprof("report" if len(texts) == 1 else "diff", "-o", output, *options, *inputs, status=0)
    return output


def random_stacks(count, names, seed):
    """{stack: weight}, with so few names that recursion of all kinds is common."""
    rng = random.Random(seed)
    return {("app", *(f"f{rng.randrange(names)}" for _ in range(rng.randint(1, 9)))):
            rng.randint(1, 999) for _ in range(count)}


def folded(stacks):
    return "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks.items())


class Page:
    visits = itertools.count()

    def __init__(self, driver, path, state=""):
        self.driver = driver
        # An address that is new before its "#" is always loaded.
        driver.get(f"{path.as_uri()}?{next(self.visits)}#{state}")
        self.wait_until_drawn()

    def wait_until_drawn(self):
        wait_for(self.driver, lambda: self.driver.execute_script(
            "return document.body.ariaBusy !== 'true'"))

    def reload(self):
        self.driver.refresh()
        self.wait_until_drawn()

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def rows(self, table):
        """{name: the figures before it}, in the table's order."""
        return dict(self.driver.execute_script("""
            return [...document.querySelectorAll(`#${arguments[0]} tr[tabindex]`)].map(row => [
                row.querySelector('.name').textContent,
                [...row.querySelectorAll('.number:not(.amount)')].map(cell => cell.textContent)])
            """, table))

    def choose(self, name):
        self.find(f"#functions td.name[title='{name}']").click()

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def place(self, across, row):
        box = self.driver.execute_script(
            "return document.getElementById('canvas').getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + (row + 0.5) * ROW_HEIGHT

    def search(self, text):
        """Pastes it into the box. Returns what the page says that it found."""
        return self.driver.execute_script("""
            const box = document.getElementById('search');
            box.value = arguments[0];
            box.dispatchEvent(new Event('input'));
            return document.getElementById('matched').textContent""", text)

    def state(self):
        return dict(parse_qsl(self.driver.execute_script("return location.hash.slice(1)")))

    def point(self, across, row, click=False):
        """Moves to a share of the graph's width in a visible row. Returns the tooltip's lines."""
        x, y = self.place(across, row)
        # Firefox sends nothing for a move to where the pointer is.
        use_mouse(self.driver, *[(x, y + 1)] * (self.driver.name == "firefox"), (x, y))
        lines = self.texts("#tooltip:not([hidden]) > *")
        if click:
            use_mouse(self.driver, "down", "up")
        return lines

    def colour(self, across, row):
        """Red, green, blue and opacity at the top of a row, where no label reaches."""
        return self.driver.execute_script("""
            const canvas = document.getElementById('canvas');
            return [...canvas.getContext('2d')
                .getImageData(arguments[0] * canvas.width, arguments[1], 1, 1).data]
            """, across, row * ROW_HEIGHT + 2)

    def focused(self):
        """The id of what has the focus, or a row's table and name."""
        return self.driver.execute_script("""
            const focused = document.activeElement, id = focused.closest('[id]')?.id ?? null;
            return focused.matches('tr') ? [id, focused.querySelector('.name').textContent] : id
            """)

    def status(self):
        return self.texts("#status > *")

    def wait_for_frame(self, name):
        wait_for(self.driver, lambda: self.status()[0] == name)


@pytest.fixture(name="open_page")
def fixture_open_page(browser, tmp_path):
    def open_page(*texts, options=(), state=""):
        return Page(browser, picture(tmp_path, "html", *texts, options=options), state)
    return open_page
