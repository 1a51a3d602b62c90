"""Put the view on the terminal. Textual reads the keys, follows the size, and restores the terminal at the end."""

import asyncio
import signal
import time
from pathlib import Path

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from agenttrail.settings import Settings
from agenttrail_cli.top.agents import Follower, Snapshot
from agenttrail_cli.top.view import View


class Read(Message):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self.snapshot = snapshot


class _Canvas(Widget):
    """Only the lines that have changed are sent to the terminal, which may be at the end of a slow connection."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self._view, self._strips = view, list[Strip]()

    def _strip(self, line: Text) -> Strip:
        whole = Text().append_text(line)  # `render` would leave out the line's own style, unless that is a span.
        segments = Strip(whole.render(self.app.console, end="")).apply_style(self.rich_style)
        return segments.adjust_cell_length(self.size.width, self.rich_style)

    def redraw(self) -> None:
        before, (width, height) = self._strips, self.size
        self._strips = [*map(self._strip, self._view.draw(width, height, time.time()))] if width else []
        for row, strip in enumerate(self._strips):
            if before[row : row + 1] != [strip]:
                self.refresh(Region(0, row, width, 1))

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)


class _Top(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, settings: Settings, path: Path) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # It is the terminal's own colours, so it suits a light one too.
        self.follower = Follower(settings, path, lambda snapshot: self.post_message(Read(snapshot)))
        self._view = View(self.follower)
        self._canvas = _Canvas(self._view)

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_mount(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self.app_resume_signal.subscribe(self, lambda _: self._canvas.refresh())
        self.run_worker(self.follower.run, thread=True)

    def on_unmount(self) -> None:
        self.follower.stop()

    def on_read(self, message: Read) -> None:
        self._view.take(message.snapshot)
        self._canvas.redraw()

    def on_paste(self, event: events.Paste) -> None:
        self._view.paste(event.text)
        self._canvas.redraw()

    def on_key(self, event: events.Key) -> None:
        self._view.press(event.key, event.character)
        if self._view.is_closed or event.key == "ctrl+c":
            self.exit()
        elif event.key == "ctrl+z":
            self.action_suspend_process()
        self._canvas.redraw()


def show(settings: Settings, path: Path) -> None:
    app = _Top(settings, path)
    app.run(mouse=False)  # The terminal keeps the mouse, so that a command can be selected and copied.
    if app.return_code:
        raise SystemExit(app.return_code)
