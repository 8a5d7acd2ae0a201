import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.visit import Visit

# The first is the same engine with no browser window around it, and much quicker.
CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser"]

expect.set_options(timeout=15_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def chromium(django_db_setup):
    # Playwright keeps an event loop in the test's thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    path = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    assert path, "The browser tests need chromium on the PATH."
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit_as(chromium, server):
    """Opens a browser signed in as an actor. Any console error fails the test."""
    visits = []

    def open_browser(actor, **options):
        visits.append(Visit(chromium, server, actor, **options))
        return visits[-1]

    yield open_browser
    for visit in visits:
        visit.page.context.close()
    assert [error for visit in visits for error in visit.errors] == []


@pytest.fixture
def visit(visit_as, owner):
    return visit_as(owner)
