"""`top`: its list and its keys in this process, and then the command in a terminal."""

import re
import signal
import termios
import time
from contextlib import closing

import psutil
import pytest
from rich.cells import cell_len

from agenttrail_cli.top.agents import Detail, Follower, Snapshot
from agenttrail_cli.top.view import View
from agenttrail_collector.alerts.notices import Notifier
from agenttrail_shippers.settings import settings_type
from support.browser.fleet import QUESTION, Fleet
from support.terminals.desk import Desk
from support.terminals.terminal import RUN, python
from support.world import COMMAND, eventually

HOSTILE = "[bold red]x[/] [@click=app.quit]y :smile: \x1b]0;title\x07\x1b]52;c;aGk=\x07\x1b[2J\x9b2J\r\b\u202e 漢字"


class Top:
    """The view and its follower, stepped by hand."""

    def __init__(self, world, store):
        self._store, self.follower = store, Follower(settings_type()(home=world.data), store.path, None)
        self.view = View(self.follower)

    def read(self):
        return self.follower.read(self._store.readers)

    def lines(self, *keys):
        for key in keys:
            self.view.press(key, key if len(key) == 1 else None)
        self.view.take(self.read())
        return [line.plain.rstrip() for line in self.view.draw(80, 24, time.time())]

    def listed(self, *keys):
        """Return each heading, and each agent's name with `>` before the chosen one."""
        shown = self.lines(*keys)[2:17]
        return [line[0].strip() + line[2:].split()[0] if line[0] in "> " else line for line in shown if line]


@pytest.fixture
def fleet(world):
    with world.store() as store:
        Notifier(store)
        fleet = Fleet(world, store, None)
        fleet.top = Top(world, store)
        yield fleet


def test_news_comes_first_in_the_walls_order_and_the_rest_by_repository(fleet):
    fleet.start("cart", "done", "asks", repository="acme/shop").start("fails", "docs", repository="acme/site")
    fleet.start("tax", repository="acme/shop").fail("fails").finish("done").ask("asks")
    shown = fleet.top.lines()

    assert shown[:2] == [
        "agenttrail  2 need you · 1 unread · 6 agents",
        "Not live: no collector is running. Start `agenttrail up`.",
    ]
    assert fleet.top.listed() == [
        *("Need you", ">asks", "fails", "Unread", "done"),
        *("acme/shop", "cart", "tax", "acme/site", "docs"),
    ]
    assert re.fullmatch(r"> asks  waiting +\S+ shop Approve Bash: make deploy", shown[3])


def test_only_a_key_marks_and_the_choice_goes_on_to_the_next_with_news(world, fleet):
    fleet.start("fails", "first", "second", "third").fail("fails").finish("third").finish("second").finish("first")
    top = fleet.top
    top.lines()

    assert top.listed("j", "j", "k", "k") == ["Need you", ">fails", "Unread", "first", "second", "third"]
    assert top.listed("d") == ["Unread", ">first", "second", "third"]
    assert top.listed("r") == ["Unread", ">second", "third", "No repository", "first"]
    assert f"The tests pass. {QUESTION}" in top.lines("enter")
    assert top.listed("escape")[:2] == ["Unread", ">third"]
    world.now = time.time()
    assert [name for name, row in world.sessions().items() if row["unread"]] == ["third"]


def test_a_turn_that_ends_after_the_list_was_drawn_stays_unread(fleet):
    fleet.start("one").finish("one").top.lines()
    fleet.add("one", "prompt").finish("one", "Another reply")

    assert fleet.top.listed("r") == ["Unread", ">one"]


def test_the_choice_follows_its_agent_but_does_not_scroll_news_out_of_view(fleet):
    names = [f"agent-{number:02}" for number in range(50)]
    fleet.start(*names).top.lines()
    fleet.top.lines("j")
    fleet.ask("agent-30")
    assert fleet.top.listed()[:5] == ["Need you", "agent-30", "No repository", "agent-00", ">agent-01"]
    for name in names[31:]:
        fleet.ask(name)

    assert fleet.top.listed()[:2] == ["Need you", "agent-30"]
    assert fleet.top.listed("end")[-1] == ">agent-29"
    assert fleet.top.listed("home")[:2] == ["Need you", ">agent-30"]


def test_a_filter_takes_every_word_and_its_letters_are_no_commands(fleet):
    fleet.start("order", "quad", branch="main").start("reader", branch="fix/db").finish("reader")
    fleet.top.lines()

    assert fleet.top.listed("slash", *"RDER mai") == ["No repository", ">order"]
    assert "No agent matches. Esc clears the filter." in fleet.top.lines("q")
    assert fleet.top.listed("ctrl+u", *"unreadd", "backspace", "enter") == ["Unread", ">reader"]
    assert (len(fleet.top.listed("escape")), fleet.top.view.is_closed) == (5, False)


def test_a_long_reply_opens_whole_at_its_end(fleet):
    fleet.start("one").finish("one", "\n".join(f"Step {number}" for number in range(1, 201)))

    assert fleet.top.lines()[3].endswith(" Step 199 Step 200")
    assert fleet.top.lines("enter")[-2:] == ["Step 200", "↑↓ scroll  s screen  Esc back  lines 182-200 of 200"]
    assert fleet.top.lines("home")[4] == "Step 1"
    assert fleet.top.lines("s")[4].startswith("Its terminal is not recorded.")


@pytest.mark.parametrize("reply", ["テストは通りました。" * 50 + "マージしますか。", "See " + "x" * 500 + "/pull/7"])
def test_a_line_has_the_end_of_a_reply_without_spaces(fleet, reply):
    line = fleet.start("one").finish("one", reply).top.lines()[3]

    assert (line[-20:], line.count("…")) == (reply[-20:], 1)


@pytest.mark.parametrize("size", [(80, 24), (200, 60), (20, 5), (1, 1)])
def test_any_text_stays_text_and_fits_any_size(fleet, size):
    """The store cleans most of this, so the view is given it directly."""
    [agent] = fleet.start("one").finish("one").top.read().agents
    names = ("agent", "repository", "branch", "host", "title", "ticket", "harness", "reach", "last_reply")
    agent.session.update(dict.fromkeys(names, HOSTILE * 9) | {"unread": False})
    view, drawn = fleet.top.view, []
    view.take(Snapshot([agent], HOSTILE, Detail(agent.key, HOSTILE * 99, [f"\x1b[31m{HOSTILE}" * 9])))
    for key in ("down", "enter", "s", "right"):
        view.press(key)
        drawn += [line.plain for line in view.draw(*size, time.time())]

    assert len(drawn) == 4 * size[1]
    assert [line for line in drawn if not line.isprintable() or cell_len(line) > size[0]] == []
    assert size[0] < 80 or any("[bold red]x[/] [@click=app.quit]y :smile:" in line for line in drawn)


@pytest.mark.soak
def test_with_no_terminal_it_prints_the_list_once(world, fleet):
    fleet.start("one").ask("one")
    done = world.run("top")

    assert re.fullmatch(r"Need you\n  one waiting .* Approve Bash: make deploy\n", done.stdout)
    assert ("no collector is running" in done.stderr, "printed once" in done.stderr) == (True, True)


@pytest.mark.soak
def test_a_collector_that_hangs_is_noticed_until_it_answers_again(world, fleet):
    collector = world.serve().process
    fleet.start("cart")
    with closing(Desk(world, [*COMMAND, "top"])) as desk:
        desk.sees("cart")
        collector.send_signal(signal.SIGSTOP)
        try:
            desk.sees("the collector is not answering")
        finally:
            collector.send_signal(signal.SIGCONT)
        desk.until(lambda: "cart" in desk.screen() and "Not live" not in desk.screen())


@pytest.mark.soak
@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}], ids=["colour", "NO_COLOR"])
def test_in_a_terminal_it_is_live_and_leaves_the_terminal_as_it_was(world, fleet, variables):
    with closing(Desk(world, [*COMMAND, "top"], **variables)) as desk:
        desk.sees("no collector is running")
        world.serve()
        source = r"put('\x1b[31mred\x1b[0m \x1b]0;a title\x07[b]first\n'); wait('go'); put('second\n'); wait('never')"
        with closing(Desk(world, [*RUN, "--agent", "builder", "--", *python(source)])):
            desk.until(lambda: "builder" in desk.screen() and "Not live" not in desk.screen())
            desk.type(b"s")
            desk.sees("red [b]first")
            (world.home / "go").touch()
            desk.sees("second")
        fleet.start("done").finish("done")
        desk.type(b"q/done\r")
        desk.until(lambda: re.search("> done +unread", desk.screen()))
        assert re.search(rb"\x1b\[(\d+;)*7(;\d+)*m> done", desk.output), "The chosen line is in reverse."
        desk.type(b"\x1a")
        desk.until(lambda: psutil.Process(desk.process.pid).status() == "stopped" and "> done" not in desk.screen())
        desk.process.send_signal(signal.SIGCONT)
        desk.until(lambda: "> done" in desk.screen() and "0 need you" in desk.screen())
        desk.resize(40, 10)
        desk.sees("↑↓ move  / filter  Enter reply  s scree…")
        if variables:
            desk.process.send_signal(signal.SIGTERM)
        else:
            desk.type(b"rq")
        assert desk.finish() == 0
        eventually(lambda: desk.output.rfind(b"\x1b[?1049l") > desk.output.rfind(b"\x1b[?1049h"))

    world.now = time.time()
    colours = re.findall(rb"\x1b\[(?:\d+;)*(?:3[0-8]|9[0-7])(?:;\d+)*m", desk.output)
    assert (bool(colours), b"a title" in desk.output) == (not variables, False)
    assert world.session("done", "unread") == (bool(variables),)
    assert termios.tcgetattr(desk.master) == desk.settings
