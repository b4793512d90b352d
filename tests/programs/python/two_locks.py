"""Usage: two_locks.py ROUNDS. A thread waits for two locks, beside an idle pool. Prints the microseconds for each."""

import queue
import sys
import threading
import time
from typing import Any

heavy_lock, light_lock = threading.Lock(), threading.RLock()
is_held, is_done = threading.Semaphore(0), threading.Semaphore(0)
waited: dict[Any, float] = {heavy_lock: 0.0, light_lock: 0.0}
rounds = int(sys.argv[1])


def hold_heavy() -> None:
    with heavy_lock:
        is_held.release()
        time.sleep(0.06)
    is_done.acquire()


def hold_light() -> None:
    with light_lock:
        is_held.release()
        time.sleep(0.02)
    is_done.acquire()


def wait_for_both() -> None:
    for lock in list(waited) * rounds:
        is_held.acquire()
        start = time.monotonic()
        with lock:
            waited[lock] += time.monotonic() - start
        is_done.release()


def idle_worker(jobs: Any) -> None:
    jobs.get()


for jobs in queue.Queue[int](), queue.SimpleQueue[int]():
    threading.Thread(target=idle_worker, args=[jobs], daemon=True).start()
waiter = threading.Thread(target=wait_for_both)
waiter.start()
for _ in range(rounds):
    hold_heavy()
    hold_light()
waiter.join()
print(*(round(seconds * 1e6) for seconds in waited.values()))
