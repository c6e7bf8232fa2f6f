import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.stream.rig import DEADLINE_S


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    """The viewer keeps its secret there."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def endpoint(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('v')}/s"


@pytest.fixture
def impatient(monkeypatch):
    """A silent daemon is given up sooner."""
    monkeypatch.setattr("twlive.viewer.watch.SILENT_S", 0.7)


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=DEADLINE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def context(browser):
    context = browser.new_context(
        has_touch=True, timezone_id="Asia/Tokyo", ignore_https_errors=True
    )
    context.set_default_timeout(DEADLINE_S * 1000)
    return context


@pytest.fixture
def page(context):
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
