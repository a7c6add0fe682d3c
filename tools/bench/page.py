"""How soon a compiler's flame graph can be used in Chromium, against a small one."""
import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from measuring import WORKLOADS, Bench, Unmeasurable, installed, interleave, output_of
from results import Figure, Target, at_most, print_table

# With the numbers as text, so many nodes and their names take 20 MB.
NODES, QUICK_NODES = 2_000_000, 100_000
FREQUENCY = 20_000
FLAGS = ("-O2 -g -std=c++20", "-O1 -std=c++17", "-O0 -g -std=c++2b", "-O0 -std=c++14",
         "-O1 -std=c++20 -fsanitize=address,undefined", "-Os -std=c++17")
SMALL, LARGE = "three stacks", "clang"

# Runs before the page's own code. Usable is: drawn, zoomed by two keys, and drawn again.
STOPWATCH = """
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    window.timed = async action => {
        const start = performance.now();
        action();
        await painted();
        return performance.now() - start;
    };
    window.press = key => document.body.dispatchEvent(
        new KeyboardEvent('keydown', { key, bubbles: true }));
    window.usable = new Promise(done => new MutationObserver(async () => {
        await painted();
        await timed(() => ['ArrowDown', 'Enter'].forEach(press));
        done(location.hash.includes('zoom=') ? performance.now() : null);
    }).observe(document, { subtree: true, attributeFilter: ['aria-busy'] }));
"""
ACTIONS = {
    "Search for .*find": "press('r'); Object.assign(document.getElementById('search'), "
                         "{ value: '.*find' }).dispatchEvent(new Event('input'))",
    "Bottom up": "press('i')",
}


def node_count(page: Path) -> int:
    return int(re.findall(r'"nodes":\{"count":(\d+)', page.read_text())[0])


def compilers_page(bench: Bench) -> Path:
    """Compiles with one set of flags after another, until there are enough distinct stacks."""
    page, saved = bench.scratch / "large.html", []
    for turn, flags in enumerate(("-O0",) if bench.quick else FLAGS * 4):
        saved.append(bench.scratch / f"{turn}.pb.gz")
        output_of([bench.bpfprof, "-e", "cpu-clock", "-F", str(FREQUENCY), "-o", saved[-1], "--",
                   installed("clang"), *flags.split(), "-include", "bits/stdc++.h",
                   "-c", WORKLOADS / "grep.cc", "-o", bench.scratch / "grep.o"])
        output_of([bench.bpfprof, "report", "-o", page, *saved])
        if node_count(page) >= (QUICK_NODES if bench.quick else NODES):
            return page
    raise Unmeasurable(f"clang's profile has only {node_count(page):,} nodes")


def small_page(bench: Bench) -> Path:
    stacks, page = bench.scratch / "small.folded", bench.scratch / "small.html"
    stacks.write_text("app;main;parse 3\napp;main;find 2\napp;main 1\n")
    output_of([bench.bpfprof, "report", "-o", page, stacks])
    return page


@contextmanager
def chromium() -> Iterator[Any]:
    try:
        webdriver = importlib.import_module("selenium.webdriver")
    except ImportError:
        raise Unmeasurable("this needs python3-selenium") from None
    options = webdriver.ChromeOptions()
    options.binary_location = str(installed("chromium"))
    for flag in ("--headless", "--no-sandbox", "--disable-gpu", "--window-size=1280,900",
                 "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    service = webdriver.chrome.service.Service(str(installed("chromedriver")))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def visit(driver: Any, page: Path) -> list[float]:
    """Milliseconds until it is usable, and for each action. A new tab has compiled none of it."""
    home = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
    driver.get(page.as_uri())
    times = [driver.execute_script("return usable")]
    if times[0] is None:
        raise Unmeasurable(f"{page.name} did not zoom")
    times += [driver.execute_script(f"return timed(() => {{ {action} }})")
              for action in ACTIONS.values()]
    driver.close()
    driver.switch_to.window(home)
    return times


def compare(bench: Bench, pages: dict[str, Path]) -> list[Target]:
    with chromium() as driver:
        # The browser's own start would fall on the first.
        visit(driver, pages[SMALL])
        visits = interleave(bench.rounds(9), {name: partial(visit, driver, page)
                                              for name, page in pages.items()})
    times = {name: [Figure(column) for column in zip(*rounds)] for name, rounds in visits.items()}
    print_table("Milliseconds in headless Chromium",
                ["Profile", "Nodes", "Page, MB", "Usable", *ACTIONS],
                [[name, f"{node_count(page):,}", f"{page.stat().st_size / 1e6:.1f}",
                  *(f"{time:.0f}" for time in times[name])] for name, page in pages.items()])
    return [at_most("a compiler's page, time until usable against a small one",
                    times[LARGE][0] / times[SMALL][0], 2, "x")]


def run(bench: Bench) -> list[Target]:
    return compare(bench, {SMALL: small_page(bench), LARGE: compilers_page(bench)})
