"""Takes the manual's picture of the live page, from `streamguard demo --web`. Needs Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/images/live.png"


def main() -> None:
    command = [sys.executable, "-m", "streamguard", "demo", "--web", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
        try:
            assert demo.stderr
            url = next(line for line in demo.stderr if "live page" in line).split()[-1]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1140, "height": 900})
            page.set_default_timeout(300_000)
            page.goto(url)
            page.locator("#pulse.helps").wait_for()
            page.locator("li", has=page.locator(".tag.critical")).last.locator("a").click()
            page.locator(".drawn").wait_for()
            page.wait_for_timeout(1000)
            page.screenshot(path=PICTURE)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
