import shutil

import pytest
from playwright.async_api import async_playwright, expect

_PATIENCE_MS = 90_000


@pytest.fixture(scope="module")
async def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    async with async_playwright() as playwright:
        # Without one on PATH, Playwright uses its own.
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        await browser.close()


@pytest.fixture
async def page(browser, quick_league):
    """A tab that must ask no other host, break no security policy, and raise no script error."""
    context = await browser.new_context(base_url=quick_league.url)
    context.set_default_timeout(_PATIENCE_MS)
    page, requests, complaints = await context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said.text))
    yield page
    await context.close()
    assert [url for url in requests if not url.startswith(f"{quick_league.url}/")] == []
    assert complaints == []
