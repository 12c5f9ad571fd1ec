"""How long the studio takes to show a change, in a real browser, and a picture of the page.

python -m benchmarks.studio RUN SCREENSHOT.jpg
"""

import shutil
import subprocess
import sys
import time

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

_TRIES = 12
# From a control's events until the element that they made busy shows the result.
_TIMED = """([control, value, watched]) => new Promise((done) => {
  const [element, start] = [document.getElementById(watched), performance.now()];
  new MutationObserver(() => element.ariaBusy === "false" && done(performance.now() - start))
    .observe(element, { attributes: true });
  Object.assign(document.getElementById(control), { value }).dispatchEvent(new Event("change"));
})"""


def report(page: Page, control: str, watched: str, tries: int) -> None:
    """The pauses let the work that follows a change get under way, as it would for a user."""
    times = []
    for number in range(tries):
        times.append(page.evaluate(_TIMED, [control, 40 + number, watched]))
        time.sleep(number % 4 * 0.4)
    print(f"{control} to {watched}: median {np.median(times):.0f} ms, at most {max(times):.0f}")


def main(run: str, screenshot: str) -> None:
    command = [sys.executable, "-m", "von_tf.studio", f"--model={run}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        try:
            address = studio.stdout.readline().split()[1]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1440, "height": 940})
                page.goto(address)
                page.get_by_label("More like this shape").click()
                expect(page.locator("#tiles img")).to_have_count(12, timeout=60_000)
                expect(page.locator("#viewer[aria-busy=false]")).to_be_visible(timeout=60_000)
                page.screenshot(path=screenshot)
                for control in ("azimuth", "texture", "shape"):
                    report(page, control, "picture", _TRIES)
                for control in ("shape", "texture"):
                    report(page, control, "viewer", 4)
        finally:
            studio.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
