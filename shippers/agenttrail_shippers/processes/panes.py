"""Which pane of a terminal multiplexer a program runs in. A hook imports this, so it imports nothing itself."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def pane_in(environ: "Mapping[str, str]") -> dict[str, str] | None:
    """Return an event's `pane`, given a program's variables."""
    if environ.get("TERM_PROGRAM") == "vscode":  # An editor that was started in a pane passes its variables on.
        return None
    if pane := environ.get("TMUX_PANE"):
        return {"tmux": pane, "socket": environ.get("TMUX", "").rsplit(",", 2)[0]}
    if session := environ.get("STY"):
        return {"screen": session, "window": environ.get("WINDOW", "")}
    if session := environ.get("ZELLIJ_SESSION_NAME"):
        return {"zellij": session}
    return None
