import pytest

from support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    # Not for the session: Playwright's event loop would be left running under other areas' tests.
    with chromium() as started:
        yield started


@pytest.fixture
def open_tab(browser):
    """Call it with Playwright's options for a context."""
    contexts = []

    def start(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(90_000)
        return contexts[-1].new_page()

    yield start
    for context in contexts:
        context.close()
