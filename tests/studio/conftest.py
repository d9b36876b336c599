import pytest
from browsers import chromium
from playwright.sync_api import expect

expect.set_options(timeout=60_000)  # the server may share a busy machine


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
