"""Takes the manual's pictures of the live page and of a report, on made-up sensors. Needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).parents[1] / "docs/images"
COMMAND = [sys.executable, "-m", "streamguard"]
WIDTH = 1140


def live_page(page):
    with subprocess.Popen([*COMMAND, "demo", "--web", "0"], stderr=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(line for line in demo.stderr if "live page" in line).split()[-1])
            page.locator("#pulse.helps").wait_for()
            page.locator("li", has_text="Level shift, since").last.locator("a").click()
            save(page, "live.png")
        finally:
            demo.terminate()


def report(page):
    with tempfile.TemporaryDirectory() as folder:
        for words in (["simulate", "-o", "pumps.csv"], ["evaluate", "pumps.csv", "-o", "."]):
            subprocess.run([*COMMAND, *words], cwd=folder, check=True)
        page.set_viewport_size({"width": WIDTH, "height": 2050})
        page.goto(Path(folder, "report.html").as_uri())
        save(page, "report.png")


def save(page, name):
    page.locator(".drawn").first.wait_for()
    page.wait_for_timeout(1000)
    page.screenshot(path=FOLDER / name)


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})
        page.set_default_timeout(120_000)
        live_page(page)
        report(page)


if __name__ == "__main__":
    main()
