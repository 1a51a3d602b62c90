"""`Harness`, the descriptor in which a harness declares all that agenttrail knows about it.

What a descriptor leaves out is unsupported. Most commands read every descriptor, so one holds plain values only, and
names its code by a reference that is imported on first use. docs/adding-a-harness.md has an example.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

# `MODULE:NAME`, where the module is in the harness's own folder, as in `logs:Acme`.
Reference = str
# A regular expression, as text.
Pattern = str
ToolFamily = Literal["plan", "agent", "web", "shell", "edit", "read"]


class Hooks(NamedTuple):
    """How to read what the harness passes to `agenttrail hook`."""

    reader: Reference  # A `HookReader`.
    recognises: Callable[[dict[str, Any]], bool] | None = None  # Tells its payloads when `hook` is given no name.
    is_default: bool = False  # It also takes the nameless payloads that no harness recognises.


class Telemetry(NamedTuple):
    """How to read the OpenTelemetry that the harness sends by itself."""

    translator: Reference  # Takes the data folder, and returns a `Translator`.
    is_generic: bool = False  # It would take other harnesses' records too, so it is asked after them.


class Menu(NamedTuple):
    """How the harness draws a list of options. Any list with a pointer and a hint on keys is found without this."""

    pointers: str  # Each character that may mark the chosen option.
    consent: Pattern  # How the first option of a request for permission begins.
    cancel_hint: Pattern  # Shown in or below the last option, in upper or lower case.
    subject: Pattern = ""  # Its group is what is to be approved, in the text above the options. `─` stands for a rule.
    heading: Pattern = ""  # How the first line of each of its questions begins, if no frame or rule marks their top.
    free_text: Pattern = ""  # How an option begins that opens a text field.
    cut_mark: Pattern = ""  # It says that a part of the question is not shown.


class Buttons(NamedTuple):
    """A question that is known by one line at the foot of the screen."""

    # How that line begins. A group `buttons` holds buttons that the arrow keys move between, and a group `enter` holds
    # the word for what Enter does.
    line: Pattern
    lines_below: int = 3  # The most lines of text that are drawn under it.
    subject: Pattern = ""  # As in a `Menu`.
    most_rows: int = 0  # In a panel of this many rows, the harness may have cut the question without saying so.


class RetryBanner(NamedTuple):
    """What the harness shows near its input box while it retries a request to its model."""

    pattern: Pattern  # It may have the groups `cause`, `wait`, `attempt` and `most`. `^` begins any line.
    cause: str = ""  # For a banner that has only one.
    mark: Pattern = "ttempt"  # A quick test: the pattern is tried only on a screen that has this near its foot.


class Controls(NamedTuple):
    """The keys that the harness takes, and how it draws its input box. In the patterns, `^` begins any line."""

    by_number: bool  # An option's own number chooses it at once. Otherwise the arrow keys and Enter do.
    interrupt: str
    input_box: Pattern  # From the box to the screen's end. Its group `draft` is the text in the box.
    turn: Pattern  # It is near the box while a turn is under way.
    placeholder: Pattern = ""  # The hint in an empty box, unless it is drawn faint.
    cancel: str = "\x1b"  # It refuses a permission.
    clear: str = ""  # It empties a box that holds text.
    sidebar: Pattern = ""  # The last line of a panel on the right, which begins in that panel's first column.
    retry_banners: tuple[RetryBanner, ...] = ()


class AcpTraits(NamedTuple):
    """How what the harness says over the Agent Client Protocol relates to its own log."""

    shares_call_ids: bool = False  # Its log gives each call the id that ACP does.
    names_provider: bool = False  # A model is `provider/model`, and its log has only the latter.
    titles_by_tool: bool = False  # A call's first title is its tool's name.
    tool_in_call_id: bool = False  # A call's id is `TOOL__NUMBER`.
    unique_ids: bool = False  # Its sessions' ids are unique across machines even if they are not UUIDs.
    tool_name_in_meta: tuple[str, ...] = ()  # The keys, from a call's `_meta` down, that lead to its tool's name.
    parent_call_in_meta: tuple[str, ...] = ()  # Likewise to the call that started the subagent which makes this one.
    exit_code_in_call: tuple[str, ...] = ()  # The keys, from a call down, that lead to its command's exit code.
    failure_prefix: str = ""  # It reports a failure as a cancelled turn whose reply begins so.


class Coverage(NamedTuple):
    """What the harness's log can tell. It is the harness's row in the table in docs/agents.md.

    Each answer is True, False, or a few words that qualify a yes, such as "Inferred".
    """

    checked_against: tuple[str, ...]  # The releases whose real logs were read, oldest first.
    tokens: bool | str = False
    tool_durations: bool | str = False
    approvals: bool | str = False  # True if it shows a request while it is open, and the answer too.
    fatal_errors: bool | str = False  # Of the model's API.
    retried_errors: bool | str = False
    turn_end: bool | str = False
    session_end: bool | str = False
    lacks: tuple[Literal["thoughts", "diffs", "plans", "subagents", "compactions"], ...] = ()


class Harness(NamedTuple):
    name: str  # Its sessions' `harness`. With `_` for `-`, it is also the name of its folder.
    title: str  # What people call it.
    command: str = ""  # The program that a person starts. A source that is not an agent has none.
    is_example: bool = False  # Empty pages suggest its command.

    # Where its logs usually are. Its source is not imported until one of the places exists, one of the variables is
    # set or the user names a folder. So each usual root must be a place, or lie below one. With none, it always is.
    places: tuple[str, ...] = ()  # Each begins with `~/` and has no wildcard. One in `~/Library/` is for macOS alone.
    variables: tuple[str, ...] = ()  # Every variable that moves its logs.
    coverage: Coverage | None = None

    # Its routes to the store.
    logs: Reference = ""  # A `Source`. It also gives the harness its key under `[folders]`.
    settings: Reference = ""  # A `Section`, which becomes the harness's own table in `config.toml`.
    hooks: Hooks | None = None
    telemetry: Telemetry | None = None
    acp: AcpTraits | None = None  # They apply to an agent that has the `command` as a word of its name.
    setup: Reference = ""  # A `Setup`.
    setup_advice: str = ""  # What `setup` prints for a harness that has to be set up by hand.

    # Its dialect. A terminal or an event does not always tell its harness, so each applies to every session.
    prompts: tuple[Menu | Buttons, ...] = ()
    tool_families: Mapping[ToolFamily, Pattern] = {}  # For the tools whose names have no common word for their job.
    question_tools: Pattern = ""  # The tools that only put a question to a person. Both match a lower-case name.
    volatile_labels: tuple[Pattern, ...] = ()  # In a tool's output, the value after one differs from run to run.

    controls: Controls | None = None  # Without them, its menus cannot be answered from a page.
    resume: str = ""  # The command that carries on with a session, up to the session's id.

    @property
    def key(self) -> str:
        """The name of its folder, and of its settings."""
        return self.name.replace("-", "_")

    def load(self, reference: Reference) -> Any:
        module, _, name = reference.partition(":")
        return getattr(import_module(f".{module}", f"agenttrail_shippers.harnesses.{self.key}"), name)
