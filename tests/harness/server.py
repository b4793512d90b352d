"""Talks to a running `lbrstack serve`."""

import http.client
import re
import socket
import ssl
import subprocess
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Server:
    """Takes a process that was started with `--listen 127.0.0.1:0`, and with its stderr in a pipe."""

    def __init__(self, process: "subprocess.Popen[str]", tls: ssl.SSLContext | None = None) -> None:
        self.process, self.tls, self.log = process, tls, ""
        assert process.stderr
        while not (announcement := re.search(r"serving on (\w+://127\.0\.0\.1:(\d+))/", self.log)):
            line = process.stderr.readline()
            assert line, f"serve ended:\n{self.log}"
            self.log += line
        self.url, self.port = announcement[1], int(announcement[2])

    def get(self, path: str, headers: dict[str, str] | None = None, method: str = "GET") -> Reply:
        connection = (
            http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
            if self.tls
            else http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        )
        try:
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def send(self, data: str) -> socket.socket:
        """Opens a connection, and leaves it open."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(data.encode())
        return connection

    def metrics(self) -> dict[str, float]:
        lines = self.get("/metrics").body.decode().splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}

    def wait_for(self, metric: str, least: float, most: float = float("inf")) -> None:
        deadline = time.monotonic() + 30
        while not least <= (value := self.metrics()[metric]) <= most:
            assert time.monotonic() < deadline, f"{metric} stays at {value}"
            time.sleep(0.05)
