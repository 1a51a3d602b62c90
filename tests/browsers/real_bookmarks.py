"""Bookmarks, in Firefox and in WebKit.

After a right click, WebKit's driver types as if Shift were never held. So this is a module, with a browser, of its own.
"""

from selenium.webdriver import Keys

from support.sessions import Script
from support.world import eventually


def test_a_bookmark_is_made_listed_followed_and_deleted(tab, site, visit):
    script = Script("marked")
    for turn in range(60):
        script.add("prompt", 2 * turn, f"Question {turn}?").add("message", 2 * turn + 1, f"Answer {turn}.")
    script.send(site.store)
    visit("/sessions/marked")
    tab.click("searchbox", "Find in session")
    tab.type('"Answer 40"')
    tab.right_click_text("Answer 40.", "Transcript")
    eventually(lambda: tab.find("textbox", "Label").get_property("value") == "Answer 40.")
    tab.type("look here", Keys.ENTER)
    tab.find("button", "Bookmark: look here")

    tab.click("link", "Bookmarks")
    tab.click("link", "look here")
    tab.see("Answer 40.", "Transcript")
    tab.click_text("look here", "Transcript")
    tab.click("button", "Delete")
    tab.click("link", "Bookmarks")
    tab.see("No bookmarks yet")
