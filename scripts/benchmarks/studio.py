"""Seconds from a click on "Write tunes" until four new tunes are drawn, in Chromium."""

import argparse
import re
import shutil
import statistics
import subprocess
import sysconfig
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

REQUESTS = {"nothing chosen": {}, "a reel in D, AABB": {"Type": "reel", "Key": "D major", "Form": "AABB"}}
# The page's own clock runs until the frame after four sheets that belong to a new seed have notes.
TIME_A_CLICK = """async () => {
  const results = document.querySelector("#new-results");
  const firstFile = () => results.querySelector(".hfs-save")?.dataset.file;
  const drawn = () => results.querySelectorAll(".hfs-sheet[data-layout]:has(.hfs-note)").length;
  const [before, start] = [firstFile(), performance.now()];
  document.querySelector("#new-go button").click();
  while (firstFile() === before || drawn() < 4) {
    if (document.querySelector("[role=alert]")) throw Error(document.querySelector("[role=alert]").innerText);
    await new Promise(requestAnimationFrame);
  }
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def time_clicks(page: Page, choices: dict[str, str], clicks: int) -> list[float]:
    for label, option in choices.items():
        field = page.get_by_label(label, exact=True)
        if field.is_editable():
            field.fill(option)
        else:
            field.click()
            page.get_by_role("option", name=option, exact=True).click()
    seconds = []
    for _ in range(clicks):
        page.locator("#new-go:not([aria-busy=true]) button").wait_for()
        seconds.append(page.evaluate(TIME_A_CLICK))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", default="base")
    parser.add_argument("--clicks", type=int, default=9)
    arguments = parser.parse_args()
    command = [str(Path(sysconfig.get_path("scripts"), "hf-symbolic")), "app", arguments.run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            if not (server.stdout and (address := re.search(r"http://[\d.:]+", server.stdout.readline()))):
                raise SystemExit("the studio did not start")
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 850})
            for name, choices in REQUESTS.items():
                page.goto(address[0])
                seconds = time_clicks(page, choices, arguments.clicks)
                median = statistics.median(seconds)
                print(f"{name}: median {median:.2f} s, first {seconds[0]:.2f} s, slowest {max(seconds):.2f} s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
