"""The Changes tab, the cards' summaries and the page of a file's writes, in real Chromium."""

import time
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from support.changes import Worker, store

pytestmark = pytest.mark.soak

CART = "@@ -4,2 +4,2 @@\n def total(items):\n-    return 0\n+    return sum(items)"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def shop(world, quiet_page):
    """Two open sessions that have both written `src/cart.py`. The first has a subagent."""
    first = Worker("first", time.time() - 100, agent="pricing", branch="prices").edits("src/cart.py", CART)
    child = first.subagent("child").edits("help/cart.md", "+# The cart")
    first.edits("refused.py", status="denied").edits("src/cart.py", "+TAX = 0.2")
    first.runs("git commit -m 'Sum the items'", "[prices 1a2b3c4] Sum the items\n 1 file changed")
    first.runs("gh pr create --title Prices", "https://github.com/acme/shop/pull/7")
    first.runs("pytest -q", "1 failed, 2 passed in 0.1s", "error")
    second = Worker("second", time.time() - 50, "/w/other", agent="shipping").edits("src/cart.py", "+FREE_OVER = 50")
    store(world, first, child, second)
    server = world.serve("collect")

    def go(path):
        quiet_page.goto(f"{server.url}{path}{'&' if '?' in path else '?'}token={server.token}")
        return quiet_page

    return SimpleNamespace(go=go, first=first, second=second)


def test_the_tab_shows_the_work_of_a_session_and_its_subagents(shop):
    page = shop.go("/sessions/first")
    page.get_by_role("link", name="Changes").click()

    expect(page.locator(".files li")).to_have_text(
        ["help/cart.md+1 \N{MINUS SIGN}0", "src/cart.pycollision+2 \N{MINUS SIGN}1"]
    )
    expect(page.locator(".code ins")).to_have_text(["# The cart", "    return sum(items)", "TAX = 0.2"])
    expect(page.locator(".code del .hljs-keyword")).to_have_text("return")
    expect(page.locator(".tests")).to_contain_text("Tests failedpytest -q 1 failed, 2 passed")
    expect(page.locator(".commits")).to_contain_text("1a2b3c4 Sum the items on prices")
    expect(page.get_by_role("link", name="#7")).to_have_attribute("href", "https://github.com/acme/shop/pull/7")
    expect(page.get_by_text("Edits made by shell commands are not seen.")).to_be_visible()


def test_each_diff_leads_to_its_moment_and_back(shop):
    page = shop.go("/sessions/first/changes")

    for number, text in enumerate(["+# The cart", "return sum(items)", "+TAX = 0.2"]):
        page.get_by_role("link", name="Show in the transcript").nth(number).click()
        expect(page.locator(".transcript li.focused")).to_contain_text(text)
        page.go_back()
    page.locator(".tests time").click()
    expect(page.locator(".transcript li.focused")).to_contain_text("pytest -q")


def test_the_tab_is_live(shop, world):
    page = shop.go("/sessions/second/changes")
    expect(page.locator(".code ins")).to_have_count(1)

    store(world, shop.second.edits("src/post.py", "+import os").runs("pytest", "3 passed in 0.1s"))

    expect(page.locator(".code ins")).to_have_text(["FREE_OVER = 50", "import os"], timeout=5000)
    expect(page.locator(".tests summary")).to_have_text("Tests passed", timeout=5000)


def test_it_says_what_the_log_lacks(shop, world):
    store(world, shop.second.edits("a.py", "+new", partial=True).edits("b.py", ""))
    page = shop.go("/sessions/second/changes?file=c.py")

    expect(page.locator(".edit-remark")).to_contain_text(["only a part of this edit", "No lines are recorded"])
    expect(page.locator(".file-heading", has_text="counts may be off").locator("h2")).to_have_text("a.py")
    expect(page.get_by_role("alert")).to_have_text("No edit of c.py is recorded in this session.")


def test_cards_sum_up_and_both_link_to_both_diffs_until_one_ends(shop, world):
    page = shop.go("/")
    summary = page.get_by_role("link", name="2 files · 1 commit · 1 pull request · tests failed")
    expect(summary).to_have_attribute("href", f"/sessions/{shop.first.session.key}/changes")

    for card, link, line in [
        ("first", "this session's diff", "TAX = 0.2"),
        ("first", "shipping's diff", "FREE_OVER = 50"),
        ("second", "this session's diff", "FREE_OVER = 50"),
        ("second", "pricing's diff", "TAX = 0.2"),
    ]:
        page.locator(f".card[data-session={card}]").get_by_role("link", name=link).click()
        expect(page.locator("[data-chosen] ins")).to_have_text(line)
        expect(page.locator(".diffs .collision a")).to_have_count(2)
        page.go_back()
    expect(page.locator(".card .collision")).to_have_count(2)
    store(world, shop.second.add("session_end"))
    expect(page.locator(".card .collision")).to_have_count(0)


def test_a_files_writes_are_reached_from_the_tab_or_by_typing(shop):
    page = shop.go("/sessions/second/changes")
    page.get_by_role("link", name="Who touched this file?").click()
    expect(page.locator(".writes a")).to_have_text(["Task of second", "Task of first", "Task of first"])

    page.get_by_label("Path").fill("nothing.py")
    expect(page.get_by_text("No write to that file is recorded.")).to_be_visible()
    page.get_by_label("Path").fill("/w/shop/help/cart.md")
    expect(page.locator(".writes li")).to_contain_text(["subagent"])
    page.reload()
    page.locator(".writes a").click()
    expect(page.locator("[data-chosen] ins")).to_have_text("# The cart")


def test_older_writes_are_a_page_away(shop, world):
    for _ in range(101):
        shop.first.edits("busy.py")
    shop.first.events[:] = shop.first.events[-101:]
    store(world, shop.first)
    page = shop.go("/file?path=busy.py")
    expect(page.locator(".writes li")).to_have_count(100)

    page.get_by_role("link", name="Older writes").click()
    expect(page.locator(".writes li")).to_have_count(1)
    page.get_by_label("Path").fill("src/cart.py")
    expect(page.locator(".writes li")).to_have_count(3)


def test_many_files_and_a_huge_diff_build_few_lines_and_keep_their_place(shop, world):
    large = Worker("large", time.time() - 900)
    for number in range(500):
        large.edits(f"src/m{number:03}.py", f"+number = {number}")
    store(world, large.edits("src/m250_data.py", "\n".join(f"+row_{n} = {n}" for n in range(30_000))))
    page = shop.go("/sessions/large/changes?file=src/m400.py")
    expect(page.get_by_text("number = 400")).to_be_in_viewport()
    page.keyboard.press("j")
    expect(page.locator("[data-chosen] h2")).to_have_text("src/m401.py")

    page.locator(".files a", has_text="m250_data").click()
    expect(page.get_by_text("row_0 = 0")).to_be_in_viewport()
    unfold = page.get_by_role("button", name="Show all 30,000 lines")
    for _ in range(100):
        if unfold.count():
            break
        page.locator(".diffs").evaluate(
            "(list) => { list.scrollBy(0, 300); return new Promise(requestAnimationFrame) }"
        )
    unfold.click()
    line = page.get_by_text("row_340 = 340")
    line.scroll_into_view_if_needed()
    expect(line.locator(".hljs-number")).to_be_in_viewport()
    assert page.locator(".code > div").count() < 1000

    page.reload()
    expect(line).to_be_in_viewport()
    page.get_by_role("link", name="Timeline").click()
    page.go_back()
    expect(line).to_be_in_viewport()


def test_users_text_stays_text(shop, world):
    path = f"a&b=#?%20/{MARKUP}.html"
    odd = Worker("odd/changes", time.time() - 20).edits(path, f"+{MARKUP}\n+{'x' * 50_000}")
    odd.runs(f"git commit -m '{MARKUP}'", f"[main 1a2b3c4] {MARKUP}\n 1 file changed")
    store(world, odd.runs("gh pr create", "javascript:alert(1)//github.com/acme/shop/pull/7"))
    page = shop.go(f"/sessions/{odd.session.key}/changes")

    expect(page.locator(".code ins").first).to_have_text(MARKUP)
    expect(page.locator(".commits")).to_contain_text(MARKUP)
    expect(page.locator("main img, main a:not([href^='/'])")).to_have_count(0)
    page.get_by_role("button", name="Show the whole line").click()
    expect(page.locator(".code ins").last).to_have_text("x" * 50_000)
    page.get_by_role("link", name="Who touched this file?").click()
    page.locator(".writes a").click()
    expect(page.locator("[data-chosen] h2")).to_have_text(path)


@pytest.mark.parametrize(("pixels", "scheme"), [(390, "dark"), (1440, "light")])
def test_the_pages_fit_and_are_accessible(shop, quiet_page, axe, pixels, scheme):
    quiet_page.set_viewport_size({"width": pixels, "height": 900})
    quiet_page.emulate_media(color_scheme=scheme)
    for path, last in {
        "/": ".collision",
        "/sessions/first/changes?file=src/cart.py": ".hljs-keyword",
        "/file?path=src/cart.py": ".writes",
    }.items():
        page = shop.go(path)
        expect(page.locator(last).first).to_be_visible()
        assert axe(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= pixels
