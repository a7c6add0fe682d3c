"""One headless Chromium for all tests. Import the `browser` fixture to use it."""
import atexit
import functools
import os
import shutil

import pytest

from support import need

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage --no-pings "
         "--disable-smooth-scrolling --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"
         ).split()
TIMEOUT = 60


@functools.cache
def _start():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    # No name resolves, so the browser reaches nothing but files and the tests' own servers.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    atexit.register(driver.quit)
    driver.set_page_load_timeout(TIMEOUT)
    return driver


def set_screen(driver, width=1280, height=800, scheme="light", scale=1):
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
        "features": [{"name": "prefers-color-scheme", "value": scheme}]})


def console_errors(driver):
    """Those since the last call."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def wait_for(driver, condition):
    """Returns the first true value of condition()."""
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(driver, TIMEOUT, poll_frequency=0.02).until(lambda _: condition())


@pytest.fixture
def browser():
    """A Selenium driver. An error in its console, from a script or a policy, fails the test."""
    need("chromium", "chromedriver")
    pytest.importorskip("selenium", reason="needs python3-selenium")
    driver = _start()
    set_screen(driver)
    console_errors(driver)
    yield driver
    assert console_errors(driver) == []
