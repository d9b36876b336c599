import pytest
from browsers import LISTEN, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page meets an error or asks for anything but itself."""
    problems, pages = [], []

    def open_file(file, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 850})
        pages.append(page)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.add_init_script(LISTEN)
        page.goto(file.as_uri())
        return page

    yield open_file
    for page in pages:
        page.close()
    assert problems == []
