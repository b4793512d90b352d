"""Usage: web.py REQUESTS. wsgiref's server on loopback, in forked workers, under load from its parent."""

import json
import os
import signal
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server


class Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


def application(_: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps([{"id": row, "tags": ["a", "b"]} for row in range(40)], indent=1).encode()]


def fetch(_: int) -> Any:
    with opener.open(f"http://127.0.0.1:{server.server_port}/") as response:
        return json.load(response)


server = make_server("127.0.0.1", 0, application, handler_class=Quiet)
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
workers = []
for _ in range(2):
    workers.append(os.fork())
    if not workers[-1]:
        server.serve_forever()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(fetch, range(int(sys.argv[1]))))
for worker in workers:
    os.kill(worker, signal.SIGKILL)
    os.waitpid(worker, 0)
