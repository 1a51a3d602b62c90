"""A hit in a real program's terminal marks its own line, from the timeline and from Find."""

import pytest
from playwright.sync_api import expect

from support.browser.marks import marked_rows
from support.sessions import Script, record
from support.terminals.programs import Program
from support.world import World, eventually

pytestmark = pytest.mark.soak

PREFIX = "tests/integration/checkout/test_coupons_and_totals.py::TestCart::test_case_"
FAILED = f"{PREFIX}003 FAILED"
WRAPPED = f"{PREFIX * 3} puffin {PREFIX * 2}"
TALL = "tall " + "".join(f"{n:05}." for n in range(900)) + "ocelot" + "." * 3000
OUTPUT = [
    *(FAILED if n == 3 else f"{PREFIX}{n:03} PASSED" for n in range(120)),
    *(line for n in range(3) for line in (f"attempt {n}", "quokka refused", *["waiting"] * 30)),
    WRAPPED,
    WRAPPED.replace("puffin", "petrel"),
    "narwhal password=hunter2hunter2hunter2 end",
    TALL,
    *["filler"] * 30,
    "brief marmot",
    "\x1b[2J\x1b[Hall done",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A program that prints everything at once, so that most lines are never on the screen at the end of a frame."""
    world = World(tmp_path_factory.mktemp("hits"))
    server, program = world.serve(), Program(world)
    server.session = program.show("\n".join(OUTPUT) + "\n").wait_for(server, "all done")["key"]
    program.exit()
    yield server
    world.close()


def expect_marked(page, text):
    eventually(lambda: "".join(row["text"] for row in marked_rows(page)).replace(" ", "") == text.replace(" ", ""))


def test_a_hit_on_the_timeline_marks_its_own_line_in_the_replay(run, quiet_page):
    page = quiet_page
    page.goto(f"{run.url}/timeline?token={run.token}&q=test_case_003")
    page.get_by_label("Show events").click()
    page.get_by_role("link", name="test_case_003 FAILED").click()
    expect_marked(page, FAILED)
    page.reload()
    expect_marked(page, FAILED)


@pytest.mark.parametrize("width", [1440, 400])
def test_find_marks_the_line_in_the_terminal(run, quiet_page, width):
    page = quiet_page
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(f"{run.url}/sessions/{run.session}?token={run.token}")
    field = page.get_by_label("Find in session")
    field.fill("test_case_003")
    expect_marked(page, FAILED)

    field.fill("quokka")
    for attempt in range(3):
        eventually(lambda: marked_rows(page) == [{"text": "quokka refused", "above": f"attempt {attempt}"}])  # noqa: B023
        field.press("Enter")
    field.fill("puffin")
    expect_marked(page, WRAPPED)
    field.fill("narwhal")
    expect_marked(page, "narwhal password=[masked] end")
    field.fill("ocelot")
    eventually(lambda: "ocelot" in "".join(row["text"] for row in marked_rows(page)))
    field.fill("marmot")
    expect_marked(page, "brief marmot")
    page.wait_for_url("**q=marmot*")
    page.reload()
    expect_marked(page, "brief marmot")


def test_text_that_only_the_terminal_has_is_found_and_shows_the_terminal(reader, studio, width):
    script = Script(f"printed-{width}").add("prompt", 0, "Build the walrus").add("turn_end", 30).send(studio.store)
    record(studio.store, script, {0: "Build the walrus", 10: "a tapir warns", 20: "bye"}, f"printing-{width}", end=30)
    page = reader.open(script.session.id, q="tapir").page
    expect_marked(page, "a tapir warns")
    page.get_by_label("Find in session").fill("walrus")
    reader.expect_focus("prompt-0")
    expect(page.locator(".find output")).to_have_text("1 of 1")
