"""Scenes for the tests of Python's frames. The first argument names one."""
import asyncio
import hashlib
import os
import sys
import threading
import time

# Until bpfprof has seen the interpreter's file, samples have only native frames.
WARM_UP = 0.15


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(i * i for i in range(2000))


def heavy():
    spin(0.3)  # the heavy call


def light():
    spin(0.1)


class Sorter:
    def größe(self, value):
        spin(0.05)
        return value

    def sort(self):
        return sorted(range(4), key=self.größe)


async def coroutine():
    await asyncio.sleep(0)
    spin(0.1)


def descend(depth):
    return descend(depth - 1) if depth else spin(0.1)


def in_thread():
    spin(0.1)


def nap():
    time.sleep(0.3)


def short_lived():
    """Each function's memory goes to the next, which has another caller."""
    for i in range(60):
        source = (f"def made_{i}(): spin(0.003)\n"
                  f"def maker_{i}(made): made()\nmaker_{i}(made_{i})")
        # New globals, or the same ones, which never change; with a file or without.
        scope = {"spin": spin} if i < 40 else {}
        code = compile(source, f"/nowhere/{i}.py" if i // 10 % 2 else f"<{i}>", "exec")
        exec(code, scope if i < 40 else globals(), scope)
        scope.clear()
        del code


def long_steps():
    """More lines, and more bytecode, than one entry of a table can hold."""
    gap = "\n" * 300
    exec(compile(f"def far_apart(x):\n spin(0.02){gap}\n [{'x, ' * 400}]\n str(spin(0.02) or{gap}\n"
                 " spin(0.02))\n spin(0.02)\nfar_apart(1)", "<far>", "exec"), {"spin": spin})


def in_child():
    spin(0.04)
    os._exit(0)


def forked():
    os.waitpid(os.fork() or in_child(), 0)


def everything():
    heavy()
    light()
    Sorter().sort()
    asyncio.run(coroutine())
    descend(150)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    short_lived()
    forked()
    long_steps()


class Worker(threading.Thread):
    def __init__(self, name, attributes):
        for number in range(attributes):
            setattr(self, f"attribute_{number}", "no name")
        super().__init__(name=name)

    def run(self):
        spin(0.03)
        self.name += "!"
        light_renamed()


def light_renamed():
    spin(0.03)


async def inner(future):
    spin(0.03)
    await future
    spin(0.03)


async def outer():
    await inner(asyncio.sleep(0.001))


async def tasks():
    await asyncio.gather(asyncio.create_task(outer(), name="büro"), outer())


def digest():
    hashlib.pbkdf2_hmac("sha1", b"", b"", 100_000)


def labelled():
    digest()
    asyncio.run(tasks())
    workers = [Worker("a name that is longer than the kernel's", 0), Worker("пул", 3),
               Worker("🐍", 40)]
    vars(workers[1])
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def wait_for_input():
    print("ready", flush=True)
    sys.stdin.readline()


spin(WARM_UP)
time.sleep(WARM_UP)
globals()[sys.argv[1]]()
