"""Starts headless Firefox and speaks WebDriver BiDi to it, as Debian has no geckodriver."""

import base64
import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import struct
import subprocess
import tempfile

from harness import TIMEOUT, running, wait_until

# Remote control turns off updates, telemetry and the like by itself. With no name resolution,
# whatever is left can call nowhere either.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # The rest only saves time.
    "browser.startup.page": 0,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.sessionhistory.max_total_viewers": 0,
    "browser.tabs.remote.separatePrivilegedContentProcess": False,
    "extensions.webextensions.remote": False,
    "ui.prefersReducedMotion": 1,
}


class WebSocket:
    """As much of RFC 6455 as a client needs for Firefox, which sends each text in one frame."""

    def __init__(self, port, path):
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT)
        self.stream = self.socket.makefile("rb")
        lines = [
            f"GET {path} HTTP/1.1",
            f"Host: 127.0.0.1:{port}",
            "Upgrade: websocket",
            "Connection: Upgrade",
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}",
            "Sec-WebSocket-Version: 13",
        ]
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode())
        answer = list(iter(lambda: self.stream.readline().strip(), b""))
        assert answer[0].split()[1] == b"101", answer

    def close(self):
        self.stream.close()
        self.socket.close()

    def send(self, text):
        mask = os.urandom(3) + b"\1"  # Firefox refuses a mask of zeros.
        data = bytes(byte ^ mask[at % 4] for at, byte in enumerate(text.encode()))
        if len(data) < 126:
            length = bytes([0x80 | len(data)])
        else:
            length = struct.pack(">BH", 0x80 | 126, len(data))
        self.socket.sendall(b"\x81" + length + mask + data)

    def receive(self):
        kind, length = self.stream.read(2)
        assert kind == 0x81, "not a whole text"
        if length >= 126:
            length = int.from_bytes(self.stream.read(2 if length == 126 else 8), "big")
        return self.stream.read(length).decode()


class Session:
    def __init__(self, connection):
        self.connection = connection
        self.events = []
        self.call("session.new", capabilities={})

    def call(self, method, **parameters):
        """Events that come before the answer are kept."""
        self.connection.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (message := json.loads(self.connection.receive()))["type"] == "event":
            self.events.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]


def listening_port(profile):
    with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
        return json.loads((profile / "WebDriverBiDiServer.json").read_text())["ws_port"]


@contextlib.contextmanager
def firefox_session():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        profile = pathlib.Path(home)
        lines = [f'user_pref("{name}", {json.dumps(x)});\n' for name, x in PREFERENCES.items()]
        (profile / "user.js").write_text("".join(lines))
        program = shutil.which("firefox-esr") or "firefox"
        options = ["--headless", "--no-remote", "--profile", home, "--remote-debugging-port", 0]
        # Firefox refuses to run as root in a home that is another user's, as under sudo.
        variables = {"PATH": os.environ["PATH"], "HOME": home, "TZ": "UTC"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

        with running(program, *options, env=variables, start_new_session=True, **quiet) as process:
            wait_until(lambda: listening_port(profile) or process.poll() is not None)
            assert process.poll() is None, "Firefox did not start"
            try:
                with contextlib.closing(WebSocket(listening_port(profile), "/session")) as link:
                    yield Session(link)
            finally:
                # Its helpers would go on for seconds without it, and disturb the next tests.
                os.killpg(process.pid, signal.SIGKILL)
