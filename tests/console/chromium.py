"""The system's Chromium under Playwright, kept off the network."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@asynccontextmanager
async def chromium():
    # The headless shell opens a page with a third of the work, as it builds no browser window around it.
    default = shutil.which("chromium-headless-shell") or "chromium"
    if not (program := shutil.which(os.environ.get("CHROMIUM", default))):
        pytest.skip("needs the program chromium; install it with: . .ci/browser")
    async with async_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = await playwright.chromium.launch(
            executable_path=program, args=[*QUIET, only_loopback, "--disable-lcd-text"]
        )
        try:
            yield browser
        finally:
            await browser.close()
