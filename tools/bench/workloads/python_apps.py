"""python_apps.py NAME ROUNDS: real work, which stops once it is warm and prints its seconds."""
import contextlib
import io
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module


def web() -> Callable[[], object]:
    flask = import_module("flask")
    app = flask.Flask("shop")
    page = app.jinja_env.from_string(
        "<ul>{% for item in items %}<li>{{ item.name | title }}: {{ item.price }}{% endfor %}</ul>")

    def cart(size: int) -> object:
        items = [{"name": f"item {number}", "price": number * 1.5} for number in range(size)]
        return flask.jsonify(items) if flask.request.args else page.render(items=items)

    app.add_url_rule("/cart/<int:size>", view_func=cart)
    client = app.test_client()
    return lambda: [client.get(f"/cart/{n % 40}{'?json=1' * (n % 2)}") for n in range(200)]


def documentation() -> Callable[[], object]:
    docutils = import_module("docutils.core")
    text = "".join(f"Part {n}\n========\n\nSome *words* and ``code``, see `Part 0`_.\n\n"
                   "- one\n- two\n\n== ==\na  b\n== ==\n\n" for n in range(60))
    return lambda: docutils.publish_string(text, writer_name="html")


def tests() -> Callable[[], object]:
    pytest = import_module("pytest")

    def run() -> None:
        with tempfile.NamedTemporaryFile("w", prefix="test_", suffix=".py") as file:
            file.write("import pytest\n@pytest.mark.parametrize('n', range(150))\n"
                       "def test(n, monkeypatch): assert sorted(range(n)) == list(range(n))\n")
            file.flush()
            with contextlib.redirect_stdout(io.StringIO()):
                assert pytest.main(["-q", "-p", "no:cacheprovider", "-c", os.devnull,
                                    "--rootdir", os.path.dirname(file.name), file.name]) == 0

    return run


sys.dont_write_bytecode = True
work = {"web": web, "documentation": documentation, "tests": tests}[sys.argv[1]]()
work()
os.kill(os.getpid(), signal.SIGSTOP)
start = time.perf_counter()
for _ in range(int(sys.argv[2])):
    work()
print(time.perf_counter() - start)
