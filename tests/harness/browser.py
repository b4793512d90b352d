"""Drives headless Chromium over the DevTools protocol, through a pair of pipes."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

TIMEOUT = 120


class Browser:
    """One tab. `errors` and `requests` hold what the last page that was opened has caused."""

    def __init__(self, folder: Path) -> None:
        their_input, self._output = os.pipe()
        self._input, their_output = os.pipe()
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={folder}"]
        offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # Chromium expects the pipes as descriptors 3 and 4.
        launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*launcher, "chromium", *flags, *offline, "about:blank"], stdin=their_input, stdout=their_output
        )
        os.close(their_input)
        os.close(their_output)
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self._is_loaded = False
        self.errors: list[object] = []
        self.requests: list[str] = []
        self.answer = ""  # what to type into a prompt
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1400, 800)

    def close(self) -> None:
        self._session = {}
        self._send("Browser.close")
        self._process.wait(TIMEOUT)
        os.close(self._input)
        os.close(self._output)

    def call(self, method: str, **parameters: object) -> Any:
        wanted = self._send(method, **parameters)
        while (message := self._receive()).get("id") != wanted:
            pass
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False)

    def open(self, page: Path) -> None:
        self.errors, self.requests, self._is_loaded = [], [], False
        self.call("Page.navigate", url=page.as_uri())
        while not self._is_loaded:
            self._receive()
        self.requests = [url for url in self.requests if url != page.as_uri()]

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, f"{script}: {reply['exceptionDetails']}"
        return reply["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent"))

    def bounds(self, selector: str) -> dict[str, float]:
        return dict(self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"))

    def hover(self, x: float, y: float) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click_at(self, x: float, y: float) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def drag(self, start: tuple[float, float], end: tuple[float, float], shift: bool = False) -> None:
        for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1, modifiers=8 * shift)

    def click(self, selector: str) -> None:
        box = self.bounds(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, key: str) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _send(self, method: str, **parameters: object) -> int:
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._output, json.dumps(message).encode() + b"\0")
        return self._last_id

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            assert select.select([self._input], [], [], TIMEOUT)[0], "Chromium does not answer"
            chunk = os.read(self._input, 1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._note(message.get("method"), message.get("params"))
        return message

    def _note(self, event: str | None, details: Any) -> None:
        if event == "Page.loadEventFired":
            self._is_loaded = True
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.errors.append(details)
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.errors.append(details)
        elif event == "Network.requestWillBeSent" and not details["request"]["url"].startswith("data:"):
            self.requests.append(details["request"]["url"])
        elif event == "Page.javascriptDialogOpening":
            if details["type"] != "prompt":
                self.errors.append(details)
            self._send("Page.handleJavaScriptDialog", accept=True, promptText=self.answer)
