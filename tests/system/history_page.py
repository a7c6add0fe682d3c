"""The daemon's page, as its user works it."""
from contextlib import contextmanager

from browser import console_errors, use_mouse, wait_for
from picture_support import Page

LEFT, RIGHT, PAGE_UP, SHIFT = "\ue012", "\ue014", "\ue00e", "\ue008"
DOWN, ENTER = "\ue015", "\ue007"


class History(Page):
    def __init__(self, driver, url, state):
        self.driver = driver
        driver.get(f"{url}/?{next(self.visits)}#{state}")

    def until(self, condition):
        return wait_for(self.driver, condition)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for_text(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def log_in(self, token):
        self.until(self.find("#token").is_displayed)
        self.driver.execute_script("arguments[0].value = arguments[1]", self.find("#token"), token)
        self.find("#token").send_keys(ENTER)

    def click(self, selector):
        """Even if new windows redraw it meanwhile."""
        self.until(lambda: self.driver.execute_script(
            "const found = document.querySelector(arguments[0]); found?.click(); return !!found",
            selector))

    def choose(self, menu, value):
        self.until(lambda: self.driver.execute_script(
            "return [...arguments[0].options].some(option => option.value === arguments[1])",
            self.find(menu), value))
        self.find(f"{menu} option[value='{value}']").click()

    def boxes(self, selector):
        return self.driver.execute_script("""return [...document.querySelectorAll(arguments[0])]
            .map(element => element.getBoundingClientRect().toJSON())""", selector)

    def drag(self, start, end, shift=False):
        """Between two shares of the timeline's width."""
        self.until(lambda: self.texts("#bars g"))
        [box] = self.boxes("#timeline")
        first, last = ((box["x"] + share * box["width"], box["y"] + 40) for share in (start, end))
        use_mouse(self.driver, first, "down", last, "up", shift=shift)

    def legend(self):
        """{name: its figure}"""
        return dict(self.driver.execute_script("""
            return [...document.querySelectorAll('#legend > *')].map(item =>
                [...item.querySelectorAll('span')].map(part => part.textContent))"""))

    def in_report(self, selector):
        return self.driver.execute_script("""
            const report = document.querySelector('#viewer[aria-busy=false] iframe');
            return [...report?.contentDocument.querySelectorAll(arguments[0]) ?? []]
                .map(element => element.textContent)""", selector)

    def functions(self):
        return self.in_report("#functions td.name")

    def summary(self):
        return self.until(lambda: " ".join(self.in_report("#summary")))

    def wait_for_windows(self, starts):
        self.until(lambda: [f"at_{start}" for start in starts] == sorted(
            name for name in self.functions() if name.startswith("at_")))

    def choose_function(self, name):
        self.until(lambda: name in self.functions())
        self.driver.execute_script("""
            [...document.querySelector('iframe').contentDocument.querySelectorAll('td.name')]
                .find(cell => cell.textContent === arguments[0]).click()""", name)


@contextmanager
def visiting(driver, daemon, state="", failures=(), url=None):
    """`failures` are the requests that may fail, by a word from Chromium's console."""
    try:
        yield History(driver, url or daemon.url, state)
    finally:
        driver.get("about:blank")
        errors = console_errors(driver)
    assert all(any(word in error for word in failures) for error in errors), errors
