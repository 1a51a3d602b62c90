"""Answering a real run from the pages."""

import json
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from agenttrail.devices.invitations import invite
from agenttrail.devices.registry import Devices
from support.browser.answering import answering, press
from support.terminals.asker import OPTIONS
from support.terminals.control import ControlledRun
from support.world import World, eventually

pytestmark = pytest.mark.soak
POSTING = re.compile(r"/api/control/[^/]+$")
# Each press is made in the page, at the very moment that the test is about, so nothing depends on the machine's speed.
PRESS_AS_IT_APPEARS = """(words) => new Promise((done) => new MutationObserver((_, observer) => {
    if (!document.querySelector(".question")?.textContent.includes(words)) return;
    observer.disconnect();
    done(document.querySelector(".options button").click());
}).observe(document.body, { subtree: true, childList: true, characterData: true }))"""
PRESS_AS_IT_MOVES = """(button) => {
    button.closest(".answer").style.paddingTop = "40px";
    button.click();
}"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("answering"))
    server = world.serve("collect")
    yield SimpleNamespace(world=world, server=server, run=ControlledRun(world, server))
    world.close()


@pytest.fixture
def scene(shared, page, request):
    """A paired browser on the wall, and an agent that is idle."""
    run, name, posts = shared.run, request.node.name[:60], []
    run.asker.order(asks=None, works=False, shows=None, draft="", pastes=True)
    run.offer("reply")
    before = len(run.asker.keys())
    page.on("request", lambda request: request.method == "POST" and POSTING.search(request.url) and posts.append(1))
    page.goto(f"{shared.server.url}/#pair={invite(shared.world.data, name)}")
    region = answering(page, "asker")
    expect(region.get_by_role("textbox")).to_be_visible()
    keys = lambda: run.asker.keys()[before:]  # noqa: E731
    return SimpleNamespace(**vars(shared), page=page, region=region, device=name, posts=posts, keys=keys)


def test_an_answer_an_interrupt_and_a_reply_reach_the_program_and_the_transcript(scene, axe):
    page, region, run = scene.page, scene.region, scene.run
    run.ask("rm <img src=x onerror=alert(1)>")
    question = region.get_by_role("group", name="Question")
    expect(question).to_contain_text("rm <img src=x onerror=alert(1)>")
    expect(question.get_by_role("button")).to_have_text(OPTIONS)
    expect(page.locator(".card", has=region).locator(".doing")).to_be_hidden()  # Events could make it say otherwise.
    assert axe(page) == []

    press(region, "No")
    expect(region.get_by_role("status")).to_have_text("Answered “No”.")
    press(region, "Interrupt")
    expect(region.get_by_role("status")).to_have_text("Interrupted.")
    region.get_by_role("textbox", name="Reply").press_sequentially("just\nv2 ?")
    page.keyboard.press("Control+Enter")
    expect(region.get_by_role("status")).to_have_text("Sent.")
    expect(region.get_by_role("textbox")).to_have_value("")
    assert eventually(lambda: scene.keys().endswith("\r") and scene.keys()) == "4\x1b\x1b[200~just\nv2 ?\x1b[201~\r"

    key = scene.server.items("sessions")[0]["key"]
    page.goto(f"{scene.server.url}/sessions/{key}")
    deeds = ['answered "No"', "interrupted", "replied"]
    expect(page.locator(".from-device", has_text=scene.device)).to_have_text(
        [f"device {scene.device} {deed}" for deed in deeds]
    )
    expect(answering(page).get_by_role("button", name="Interrupt")).to_be_visible()
    exported = scene.server.client.get(f"/api/sessions/{key}/export", params={"format": "md"}).text
    assert exported.count("From a paired device") >= len(deeds)


def test_a_press_that_was_meant_for_another_question_or_place_sends_nothing(scene):
    page, region, run = scene.page, scene.region, scene.run
    yes = region.get_by_role("button", name="Yes", exact=True)

    def is_ignored():
        expect(region.get_by_role("alert")).to_contain_text("Nothing was sent. The buttons had only just changed")
        region.get_by_role("button", name="Close this message").click()
        expect(yes).to_be_enabled()

    run.ask("ls")
    expect(yes).to_be_enabled()
    page.evaluate(f"void ({PRESS_AS_IT_APPEARS})('rm one')")
    run.ask("rm one")
    is_ignored()

    yes.evaluate(PRESS_AS_IT_MOVES)
    is_ignored()

    yes.focus()
    yes.hover()
    page.mouse.down()
    run.ask("rm two")
    expect(region).to_contain_text("rm two")
    expect(yes).to_be_enabled()
    page.mouse.up()
    page.keyboard.press("Enter")
    assert (scene.posts, scene.keys()) == ([], "")

    yes.dblclick()
    expect(region.get_by_role("status")).to_have_text("Answered “Yes”.")
    assert (scene.posts, scene.keys()) == ([1], "1")


def test_only_the_bridges_word_is_success_and_a_draft_outlasts_every_failure(scene):
    page, region, run, held = scene.page, scene.region, scene.run, []
    box = region.get_by_role("textbox")
    box.fill("first\nsecond")
    page.route(POSTING, lambda route: held.append(route) if route.request.method == "POST" else route.fallback())

    def send():
        press(region, "Send")
        expect(region.get_by_role("status")).to_have_text("Sending…")
        return eventually(lambda: page.evaluate("0") or (held and held.pop()))

    route = send()
    run.ask("rm everything")
    route.continue_()
    expect(region.get_by_role("alert")).to_contain_text("Nothing was sent.")
    expect(region).to_contain_text("Your draft is kept.")

    run.asker.order(asks=None)
    send().abort()
    expect(region.get_by_role("alert")).to_contain_text("It may have been sent.")
    run.asker.order(pastes=False)
    page.reload()
    expect(region).to_contain_text("This program takes only one line.")
    expect(box).to_have_value("first\nsecond")
    assert scene.keys() == ""


def test_a_notices_link_puts_the_buttons_under_a_thumb(scene):
    page, key = scene.page, scene.server.items("sessions")[0]["key"]
    scene.run.asker.order(asks="export DB_PASSWORD=hunter2hunter2")
    page.set_viewport_size({"width": 390, "height": 664})
    page.goto(f"{scene.server.url}/?session={key}")
    expect(scene.region).to_contain_text("A part of it is masked")
    expect(scene.region).not_to_contain_text("hunter2")

    for label in OPTIONS:
        button = scene.region.get_by_role("button", name=label, exact=True)
        expect(button).to_be_in_viewport(ratio=1)
        box = button.bounding_box()
        assert (box["height"] >= 44, box["y"] + box["height"] > 664 / 2) == (True, True)


def test_a_long_question_is_shown_whole_and_a_card_that_another_run_claims_takes_no_reply(scene):
    page, region, sockets = scene.page, scene.region, []
    idle = scene.run.offer("reply")
    page.route_web_socket(re.compile("/api/control/live"), lambda socket: sockets.append(socket))
    page.reload()
    socket = eventually(lambda: page.evaluate("0") or sockets)[0]

    socket.send(json.dumps({"runs": [idle, idle | {"run": "another"}]}))
    expect(region).to_contain_text("Another run also shows this session")
    expect(region.get_by_role("textbox")).to_have_count(0)

    text = "echo \u202egnp.sh\n" + "line\n" * 60 + "Proceed?"
    question = {"text": text, "options": ["<b>Yes</b>"], "is_masked": False, "is_cut": True, "is_password": False}
    socket.send(json.dumps({"runs": [idle | {"action": "answer", "question": question}]}))
    expect(region.locator("pre")).to_have_text(text.replace("\u202e", "⟨U+202E⟩"))
    expect(region).to_contain_text("It is cut")
    expect(region.get_by_text("Scroll for the rest")).to_be_in_viewport()
    expect(region.get_by_role("button", name="<b>Yes</b>")).not_to_be_in_viewport()

    socket.close()
    expect(region.get_by_role("group")).to_have_count(0)


def test_a_password_has_no_buttons_and_a_revoked_browser_is_told_how_to_pair(scene):
    page, region, run = scene.page, scene.region, scene.run
    run.ask("sudo make", after_key={"asks": None, "shows": "[sudo] password for ada: "})
    press(region, "Yes")
    expect(region.get_by_role("status")).to_have_text("Answered “Yes” to the previous question.")
    expect(region).to_contain_text("A password prompt can be answered only at its terminal.")
    expect(region.get_by_role("button").or_(region.get_by_role("textbox"))).to_have_count(0)

    page.goto(scene.server.link)
    run.ask("make", shows=None)
    expect(region.get_by_role("button")).to_have_text(OPTIONS)
    Devices(scene.world.data).revoke(scene.device)
    press(region, "Yes")
    expect(region.get_by_role("alert")).to_contain_text("Nothing was sent. This device is not paired, or has been")
    expect(region).to_contain_text("To answer from this browser, run agenttrail pair")
    expect(region.get_by_role("group").get_by_role("button")).to_have_count(0)
    assert scene.keys() == "1"


def test_a_run_without_control_says_how_to_turn_it_on(scene):
    ControlledRun(scene.world, scene.server, agent="plain", flags=()).asker.order(asks="make")

    expect(answering(scene.page, "plain")).to_have_text("To answer here, start it with agenttrail run --control.")
