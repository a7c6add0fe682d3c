"""One headless Chromium and one Firefox for all tests. Import the `browser` fixture to use them.

A test runs in Firefox in the long tier, or in the default one if it is marked `firefox`.
"""
import atexit
import contextlib
import functools
import os
import shutil

import pytest

from support import ROOT, need

FIREFOX = ROOT / "build/runtimes/firefox/bin"
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage --no-pings "
         "--disable-smooth-scrolling --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"
         ).split()
PREFERENCES = {
    "network.dns.disabled": True,  # as in Chromium below
    "general.smoothScroll": False,
}
TIMEOUT = 60
SHIFT = "\ue008"


def _start_chromium():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    # No name resolves, so the browser reaches nothing but files and the tests' own servers.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def _load(driver, navigate):
    from selenium.common import JavascriptException

    def has_loaded():
        with contextlib.suppress(JavascriptException):
            return driver.execute_script("return document.readyState === 'complete' && "
                                         "!document.isLeft && document.URL !== 'about:blank'")

    driver.execute_script("document.isLeft = true")
    navigate()
    wait_for(driver, has_loaded)


def _start_firefox():
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    class Firefox(webdriver.Firefox):
        """Its driver may say that a page has loaded before it has begun to."""

        def get(self, url):
            address, mark, _ = url.partition("#")
            if url == "about:blank" or mark and address == self.current_url.partition("#")[0]:
                super().get(url)
            else:
                _load(self, functools.partial(super().get, url))

        def refresh(self):
            _load(self, super().refresh)

    if not (FIREFOX / "geckodriver").exists():
        pytest.skip("needs Firefox: run tools/fetch-runtimes")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(FIREFOX / "FirefoxApp/firefox")
    for flag in ("--headless", "--width=1700", "--height=1200"):
        options.add_argument(flag)
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    # WebDriver has no commands for the console or the colour scheme; Firefox's own window has.
    service = Service(str(FIREFOX / "geckodriver"), service_args=["--allow-system-access"],
                      log_path=os.devnull)
    return Firefox(service=service, options=options)


@functools.cache
def _start(name):
    driver = _start_firefox() if name == "firefox" else _start_chromium()
    atexit.register(driver.quit)
    driver.set_page_load_timeout(TIMEOUT)
    return driver


def _in_firefox_window(driver, script, *arguments):
    with driver.context(driver.CONTEXT_CHROME):
        return driver.execute_script(script, *arguments)


def set_screen(driver, width=1280, height=800, scheme="light", scale=1):
    if driver.name == "firefox":
        _in_firefox_window(driver, """
            const [width, height, scheme, scale] = arguments, page = gBrowser.selectedBrowser;
            page.style.cssText = `width: ${width}px; height: ${height}px; min-height: 0`;
            page.browsingContext.overrideDPPX = scale;
            Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override',
                                      scheme === 'dark' ? 0 : 1);
            """, width, height, scheme, scale)
        wait_for(driver, lambda: driver.execute_script("return innerWidth") == width)
        return
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
        "features": [{"name": "prefers-color-scheme", "value": scheme}]})


def console_errors(driver):
    """Those since the last call. Only Chromium counts a failed request as one."""
    if driver.name == "firefox":
        return _in_firefox_window(driver, """
            const errors = Services.console.getMessageArray().filter(entry =>
                entry instanceof Ci.nsIScriptError && entry.logLevel === entry.error &&
                /^(file|http|blob):/.test(entry.sourceName));
            Services.console.reset();
            return errors.map(String);
            """)
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def use_mouse(driver, *steps, shift=False):
    """Each step is "down", "up", or the (x, y) in the window to move to."""
    def action(step):
        if isinstance(step, str):
            return {"type": f"pointer{step.title()}", "button": 0}
        return {"type": "pointerMove", "x": int(step[0]), "y": int(step[1]), "duration": 0}

    pause = {"type": "pause", "duration": 0}
    sources = [{"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"},
                "actions": [pause] * shift + list(map(action, steps))}]
    if shift:
        sources.append({"type": "key", "id": "key", "actions": [
            {"type": "keyDown", "value": SHIFT}, *[pause] * len(steps),
            {"type": "keyUp", "value": SHIFT}]})
    driver.execute("actions", {"actions": sources})


def wait_for(driver, condition):
    """Returns the first true value of condition()."""
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(driver, TIMEOUT, poll_frequency=0.02).until(lambda _: condition())


@pytest.fixture
def browser(request):
    """A Selenium driver. An error in its console, from a script or a policy, fails the test."""
    pytest.importorskip("selenium", reason="needs python3-selenium")
    driver = _start(request.param)
    driver.switch_to.default_content()
    set_screen(driver)
    console_errors(driver)
    yield driver
    assert console_errors(driver) == []
