"""Usage: cases.py CASE. Each case makes one system call that nothing else does, or sleeps, where its stack is known."""

import ctypes
import os
import signal
import sys
import threading
import time
import types
import zlib


def mark() -> None:
    os.getpriority(os.PRIO_PROCESS, 0)


class Report:
    def rows(self) -> None:
        sorted([0], key=lambda _: mark())  # type: ignore[arg-type, return-value]


def lines() -> None:
    """Prints the line of each caller of mark, as CPython gives it."""
    gaps = (0, 1, 2, 5, 70, 300, 0)
    body = "".join(f"{chr(10) * gap}    try: note({'1, ' * gap})\n    finally: pass\n" for gap in gaps)
    scope = {"note": lambda *_: (print(sys._getframe(1).f_lineno), mark())}  # type: ignore[func-returns-value]
    exec(compile(f"def spread():\n{body}spread()", "spread.py", "exec"), scope)


def names() -> None:
    for name in ("größe", "名前", "𝒻x", "a;b\n\x1b[2J\0\udc80", "n" * 1_000_000):
        code = mark.__code__.replace(co_name=name)
        if hasattr(code, "co_qualname"):
            code = code.replace(co_qualname=name)
        types.FunctionType(code, globals())()


def deep(depth: int = 3000) -> None:
    sys.setrecursionlimit(10_000)
    deep(depth - 1) if depth else mark()


def loop() -> None:
    """Links a frame to itself for a moment, by finding the word in it that points to its caller."""

    def words(frame: object) -> "ctypes.Array[ctypes.c_size_t]":
        own = (ctypes.c_size_t * 8).from_address(id(frame))
        return (ctypes.c_size_t * 8).from_address(own[3]) if sys.version_info >= (3, 11) else own

    own, older = words(sys._getframe()), ctypes.addressof(words(sys._getframe(1)))
    index = list(own).index(older)
    own[index] = ctypes.addressof(own)
    mark()
    own[index] = older


def forked() -> None:
    if not os.fork():
        mark()
        os._exit(0)
    os.wait()


def nap(done: threading.Event) -> None:
    done.wait()


def asleep() -> None:
    threading.Thread(target=nap, args=(threading.Event(),), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


def squeeze(data: bytes = os.urandom(1 << 20)) -> None:
    for _ in range(8):
        zlib.compress(data)


def spin() -> None:
    start = time.thread_time()
    while time.thread_time() < start + 0.2:
        pass


def threads() -> None:
    started = [threading.Thread(target=squeeze), threading.Thread(target=spin), threading.Thread(target=spin)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def method() -> None:
    Report().rows()


def unwatched() -> None:
    """Stops the recorder, so that the rules of sqlite's library are built only after this process has ended."""
    time.sleep(1)
    os.kill(int(sys.argv[2]), signal.SIGSTOP)
    mark()
    database = __import__("sqlite3").connect(":memory:")
    database.create_function("mark", 0, mark)
    database.execute("select mark()")


def in_greenlet() -> None:
    __import__("greenlet").greenlet(method).switch()


globals()[sys.argv[1]]()
