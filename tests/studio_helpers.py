"""A studio in a process of its own, and a musician at its page."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from browsers import LISTEN
from playwright.sync_api import expect

import hf_symbolic as hs

JIG = """X:1
T:The Made-up Jig
M:6/8
L:1/8
K:D
|:A|dcd fed|cBc ecA|dcd fga|bag fed|dBd fdB|cAc ecA|BcB Ace|1 d3 d2:|2 dAF D2|]
"""
# Runs a script, but stops and reports whatever it does with a socket, except listen on the loopback address.
WATCHED = """
import runpy, sys

def watch(event, details):
    is_outward = event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
    if is_outward or (event == "socket.bind" and details[1][0] not in ("127.0.0.1", "::1")):
        print("NETWORK", event, details, file=sys.stderr, flush=True)
        raise OSError("no network here")

sys.addaudithook(watch)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@contextmanager
def started(script, *arguments, cwd, env):
    """Yields its address. The test fails if the server tries to reach anything, or logs a traceback."""
    log = cwd.parent / f"{cwd.name}.log"
    command = [sys.executable, "-c", WATCHED, *map(str, (script, *arguments))]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=cwd, env=os.environ | env, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline().decode())
            assert address, log.read_text()
            yield address[0]
        finally:
            process.terminate()
    assert not re.search("NETWORK|Traceback", log.read_text()), log.read_text()


class Musician:
    """`problems` gathers errors in the page, refused requests, and requests to anywhere else, which are blocked."""

    def __init__(self, browser, address, width=1280, scheme="light", obeys_policy=False):
        # Without the server's policy in the way, whatever the page would ask for is seen.
        size = {"width": width, "height": 850}
        self.page = page = browser.new_page(viewport=size, color_scheme=scheme, bypass_csp=not obeys_policy)
        page.set_default_timeout(60_000)
        self.problems = []
        page.route(re.compile(rf"^(?!{re.escape(address)}/)"), self._block)
        page.on("pageerror", self.problems.append)
        page.on("response", lambda response: response.status < 400 or self.problems.append(response.url))
        page.add_init_script(LISTEN)
        page.goto(address)
        page.get_by_role("button", name="Write tunes").wait_for()

    def _block(self, route):
        self.problems.append(route.request.url)
        route.abort()

    def leave(self):
        assert self.page.locator(".toast-body").count() == 0
        self.page.close()
        assert not self.problems, self.problems

    def field(self, label):
        return self.page.get_by_label(label).filter(visible=True).first

    def pick(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def fix_seed(self):
        self.page.get_by_role("button", name="More options").click()
        self.field("Seed").fill("0")

    def go_to_own_tune(self):
        self.page.get_by_role("tab", name="Your own tune").click()

    def upload(self, name, data):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        with self.page.expect_response(lambda response: '"number"' in (response.request.post_data or "")):
            self.page.locator("input[type=file]").set_input_files(file)

    def choose_job(self, job):
        self.page.get_by_role("radio", name=job).check()
        self.page.locator("#own-go").get_by_role("button", name=job).wait_for()

    def paste(self, abc):
        self.field("paste ABC").fill(abc)
        self.page.locator("#own-sheet svg").first.wait_for(state="attached")

    def click(self, panel):
        self.page.locator(f"#{panel}-go button").click()

    def press(self, panel):
        """Waits for the answer."""
        with self.page.expect_response(lambda response: "/run/predict" in response.url):
            self.click(panel)
        expect(self.page.locator(f"#{panel}-go")).to_have_attribute("aria-busy", "false")

    def mistakes(self):
        """The sentences on show, by the input that each stands beneath."""
        script = "alerts => alerts.map(alert => [alert.closest('.studio-field').id, alert.innerText])"
        return dict(self.page.get_by_role("alert").evaluate_all(script))

    def downloads(self, panel, word, format_name, count=4, place="results"):
        """Each result whose name starts with `word`, once it is drawn, as read back from its downloaded file."""
        cards = self.page.locator(f"#{panel}-{place} .hfs-card", has=self.page.locator(f"[data-file^='{word}']"))
        cards.nth(count - 1).locator(".hfs-note").first.wait_for()
        tunes = []
        for card in cards.all():
            with self.page.expect_download() as saving:
                card.get_by_role("button", name=f"Download {format_name}").click()
            file = saving.value
            tunes += hs.loads(file.path().read_bytes(), file.suggested_filename.rpartition(".")[2])
        assert len(tunes) == count
        return tunes
