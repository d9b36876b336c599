"""Real browsers for the tests of pages. A test is skipped if its browser is not installed."""

import json
import os
import queue
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import serve
from playwright.sync_api import sync_playwright

# Notes each tone that a page starts, and the note head that is lit whenever that changes.
LISTEN = """
window.tones = [];
window.lit = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) {
  tones.push({ pitch: Math.round(69 + 12 * Math.log2(this.frequency.value / 440)), when, type: this.type });
  start.call(this, when);
};
new MutationObserver(() => {
  const head = document.querySelector(".hfs-lit");
  const number = head && [...head.closest(".hfs-sheet").querySelectorAll(".hfs-note")].indexOf(head);
  if (head && number !== lit.at(-1)) lit.push(number);
}).observe(document, { subtree: true, attributeFilter: ["class"] });
"""


def _installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


@contextmanager
def chromium():
    program = _installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def _silent_speaker():
    """Yields the environment of a sound server of our own. Without one, Firefox's audio clock stands still."""
    program = _installed("pulseaudio")
    with tempfile.TemporaryDirectory() as home:
        socket = Path(home, "sound")
        environment = os.environ | {"HOME": home, "XDG_RUNTIME_DIR": home, "PULSE_SERVER": f"unix:{socket}"}
        environment["DBUS_SESSION_BUS_ADDRESS"] = environment["DBUS_SYSTEM_BUS_ADDRESS"] = "disabled:"
        modules = ["module-null-sink norewinds=1", f"module-native-protocol-unix auth-anonymous=1 socket={socket}"]
        options = ["-n", "--exit-idle-time=-1", "--realtime=no", "--high-priority=no"]
        with _running([program, *options, *(f"--load={module}" for module in modules)], environment) as server:
            while not socket.exists():
                assert server.poll() is None, "pulseaudio did not start"
                time.sleep(0.02)
            yield environment


@contextmanager
def _running(command, environment):
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_in_firefox(html, script, profile, downloads=(), upstream=None):
    """Open the page, run the body of an async function in it, and give what that returns.

    Downloads are saved in the `profile` folder, and Firefox stays open until those named in `downloads` are there.
    `upstream` is the address of the test's own server, which answers whatever else the page asks for.
    """
    program = _installed("firefox-esr", "firefox")
    reporting = f"""<script>{LISTEN}
        (async () => {{ {script} }})().catch((error) => ({{ error: String(error) }}))
            .then((result) => fetch("/result", {{ method: "POST", body: JSON.stringify(result) }}));</script>"""
    results = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, kind="text/html; charset=utf-8", body=b""):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if self.path == "/":
                self.reply(200, body=(html + reporting).encode())
            elif self.path == "/result":
                results.put(json.loads(body))
                self.reply(204)
            elif upstream and self.path.startswith("/"):  # Firefox's own requests have whole addresses
                self.pass_on(body)
            else:
                self.reply(404)

        do_POST = do_GET

        def pass_on(self, body):
            with closing(HTTPConnection(urlsplit(upstream).netloc)) as connection:
                connection.request(self.command, self.path, body, {"Content-Type": self.headers["Content-Type"] or ""})
                response = connection.getresponse()
                self.reply(response.status, response.headers["Content-Type"] or "")
                while chunk := response.read1():  # events are streamed
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with serve(Handler) as address:
        settings = {"media.autoplay.default": 0, "network.proxy.type": 1, "network.proxy.failover_direct": False}
        settings |= {"network.proxy.allow_bypass": False, "network.dns.disabled": True, "network.trr.mode": 5}
        settings |= {"browser.download.folderList": 2, "browser.download.dir": str(profile)}
        for scheme in ("http", "ssl"):  # what Firefox would fetch for itself ends at our server
            settings |= {f"network.proxy.{scheme}": "127.0.0.1"}
            settings |= {f"network.proxy.{scheme}_port": int(address.rpartition(":")[2])}
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in settings.items()]
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", str(profile), f"{address}/"]
        with _silent_speaker() as environment, _running(command, environment):
            result, deadline = results.get(timeout=90), time.monotonic() + 30
            while not all((profile / name).is_file() and (profile / name).stat().st_size for name in downloads):
                assert time.monotonic() < deadline, f"Firefox did not save {downloads}: {result}"
                time.sleep(0.05)
            return result
