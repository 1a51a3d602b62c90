"""The exported HTML and the buttons that download it, in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.sessions import Script

pytestmark = pytest.mark.soak

REPLY = "![logo](https://example.com/a.png)\n\n| a | b |\n| - | -: |\n| 1 | 2 |\n\n```python\nreturn 'a'  # b\n```"


def download(reader, name, folder):
    with reader.page.expect_download() as started:
        reader.page.get_by_role("button", name=f"Export as {name}").press("Enter")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_the_header_downloads_a_page_that_stands_alone(reader, studio, quiet_page, axe, tmp_path):
    script = Script("handed-on").add("prompt", 0, "w" * 300).call(100, "Bash", "seq", 500, "a\n" * 50 + "the end")
    script.add("message", 600, REPLY).add("turn_end", 1000).send(studio.store)
    reader.open("handed-on")
    assert "the end" in download(reader, "Markdown", tmp_path).read_text(encoding="utf-8")
    page, address, requests = quiet_page, download(reader, "HTML", tmp_path).as_uri(), []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})

    page.goto(address)

    assert requests == [address]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.get_by_role("cell", name="2")).to_have_css("text-align", "right")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert axe(page) == []
    output = page.get_by_text("the end")
    assert not output.evaluate("(element) => element.checkVisibility()")
    page.emulate_media(media="print")
    assert output.evaluate("(element) => element.checkVisibility()")
