"""The keys of an event's `data` that have a meaning: each is declared here once, with its type and its properties.

A writer builds an `EventData`, so mypy catches a misspelt key. A reader goes through `read_data`, because an event
from the network can hold anything. Keys that are not declared are stored and passed on as they came.
"""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, Union, cast, get_args, get_origin, is_typeddict


class Key(NamedTuple):
    """What a key means, and how the rest of the system treats it."""

    meaning: str
    # Leaving the key out is a statement too, so a less trusted route may not add it when two reports are merged.
    absence_matters: bool = False
    # Its strings are ids or names from a short list, so it is exported even when text is withheld. Numbers always are.
    holds_no_text: bool = False
    # A session's outline has a column for it.
    in_outline: bool = False


Trait = Literal["tool", "detail", "tokens", "turn_id", "status", "retried"]


class MatchRule(TypedDict, total=False):
    """How to find the event that a more trusted route reports under another id."""

    on: Annotated[list[Trait] | None, Key("The two events do not differ in these. A missing value does not differ.")]
    within_s: Annotated[float | None, Key("How many seconds apart the two may be.")]
    subagents: Annotated[bool | None, Key("The other event may be in a subagent of this session.")]
    follows_call: Annotated[bool | None, Key("It is a result or a permission, and moves with its call.")]
    filler: Annotated[bool | None, Key("It is kept only while the session has no log.")]


class PlanStep(TypedDict):
    text: str
    status: str


class ReportedLimit(TypedDict):
    name: str | None  # Set where a subscription has several allowances.
    used_percent: float
    window_minutes: int | None
    resets_at: float | None  # A Unix time.


class EventData(TypedDict, total=False):
    """A value of None stands for a key that is absent, and is dropped when the event is cleaned."""

    # Messages.
    sender: Annotated[
        str | None,
        Key(
            "Who wrote input that no person typed: `parent`, `agent` or `harness`.",
            absence_matters=True,
            holds_no_text=True,
            in_outline=True,
        ),
    ]
    may_end_turn: Annotated[
        bool | None, Key("The reply may be its turn's last, in a log that marks no turn ends.", absence_matters=True)
    ]
    note: Annotated[bool | None, Key("It is an aside, which does not change the state.", absence_matters=True)]

    # Calls, permissions and responses.
    exit_code: Annotated[int | None, Key("The exit status of the command or of the program.")]
    waited_s: Annotated[float | None, Key("How long the call waited for a person.", in_outline=True)]
    child_session_id: Annotated[
        str | None, Key("The id of the subagent that the call started.", holds_no_text=True, in_outline=True)
    ]
    source: Annotated[str | None, Key("Who or what decided on a permission, in the harness's words.", in_outline=True)]
    unfinished: Annotated[bool | None, Key("The command goes on after this result.", absence_matters=True)]
    pull_request: Annotated[str | None, Key("The address of a pull request that the session opened.")]
    retried: Annotated[bool | None, Key("The harness went on after this error.", absence_matters=True)]
    http_status: Annotated[int | None, Key("The status of the failed request to the model.")]
    ttft_s: Annotated[float | None, Key("The time to the response's first token.")]
    counted_at: Annotated[
        float | None, Key("The Unix time at which totals count the response, if that is not the event's own.")
    ]

    # What a response's price depends on, beside its model and its tokens.
    speed: Annotated[str | None, Key("`fast` if the response was made in a fast mode.", holds_no_text=True)]
    service_tier: Annotated[
        str | None, Key("The provider's tier, such as `priority`, `flex` or `batch`.", holds_no_text=True)
    ]
    web_searches: Annotated[int | None, Key("How many web searches the provider ran and charges for.")]
    file_searches: Annotated[int | None, Key("How many searches of stored files the provider ran and charges for.")]
    summed: Annotated[
        bool | None, Key("The tokens are a sum over many responses, and not the size of one request.", in_outline=True)
    ]
    earlier_tokens: Annotated[
        dict[str, list[int]] | None,
        Key("The part of a sum that each earlier model used. An empty name stands for an unknown model or part."),
    ]
    shares_cost: Annotated[
        bool | None, Key("The cost that the harness reports for it includes that of other usage events.")
    ]

    # The context and the subscription's limits.
    context_tokens: Annotated[int | None, Key("The size of the context, where a response's tokens do not give it.")]
    context_window: Annotated[int | None, Key("The most tokens that the context can hold with the model in use.")]
    output_in_context: Annotated[
        bool | None, Key("On a session's start: the harness counts a response's output in the size of the context.")
    ]
    limits: Annotated[
        list[ReportedLimit] | None, Key("How much of each of the subscription's limits is used.", holds_no_text=True)
    ]

    # Compactions, plans and diffs.
    tokens_before: Annotated[int | None, Key("The size of the context before a compaction.")]
    tokens_after: Annotated[int | None, Key("The size of the context after a compaction.")]
    steps: Annotated[list[PlanStep] | None, Key("The whole plan as it now stands.")]
    path: Annotated[str | None, Key("The file that a diff changes.")]
    added: Annotated[int | None, Key("How many lines a diff adds.")]
    removed: Annotated[int | None, Key("How many lines a diff removes.")]
    change: Annotated[
        Literal["created", "deleted"] | None, Key("The diff makes its file, or removes it.", holds_no_text=True)
    ]
    partial: Annotated[
        bool | None,
        Key("The log lacks what was overwritten, or how often a text was replaced.", absence_matters=True),
    ]
    renamed_from: Annotated[str | None, Key("The path that the file had before the diff.")]
    real_path: Annotated[str | None, Key("The file's absolute path, if `path` is relative or leads through a link.")]
    checkout: Annotated[str | None, Key("The root folder of the worktree or clone that the file is in.")]
    repository: Annotated[str | None, Key("The repository that the file is in.")]

    # A session's start, end and settings.
    title: Annotated[str | None, Key("The session's title, or the command of a recorded program.")]
    version: Annotated[str | None, Key("The harness's version.", holds_no_text=True)]
    branch: Annotated[str | None, Key("The git branch on which the session started.")]
    forked_from: Annotated[str | None, Key("The id of the session that this one is a fork of.", holds_no_text=True)]
    helper: Annotated[bool | None, Key("The harness started this subagent for its own ends, and lists fold it away.")]
    model: Annotated[str | None, Key("The model that is in use from now on.", holds_no_text=True)]
    outcome: Annotated[str | None, Key("How another tool rated the session.", holds_no_text=True)]
    category: Annotated[str | None, Key("The kind of work, as another tool named it.", holds_no_text=True)]

    # Recorded terminals.
    recording: Annotated[str | None, Key("The id of the recording that shows the session.", holds_no_text=True)]
    since: Annotated[float | None, Key("The Unix time from which the recording shows the session.")]
    agent: Annotated[str | None, Key("The agent's name from now on, on the route `terminal`.", holds_no_text=True)]
    ticket: Annotated[
        str | None, Key("The ticket from now on, on the route `terminal`. Empty removes it.", holds_no_text=True)
    ]
    replaces: Annotated[
        str | None, Key("The key of a session that only stood in for this one, and is now hidden.", holds_no_text=True)
    ]
    device: Annotated[str | None, Key("The name of the paired device that wrote to the terminal.", holds_no_text=True)]
    action: Annotated[
        Literal["answer", "reply", "interrupt"] | None, Key("What a paired device did.", holds_no_text=True)
    ]

    # Observations, which are events of the kind `state`.
    waiting: Annotated[bool | None, Key("Whether the observer sees a question. On a call: it waits for an answer.")]
    by: Annotated[str | None, Key("The observer's name. By default it is the event's route.", holds_no_text=True)]
    about: Annotated[str | None, Key("What the question is about, such as a command.")]
    asks: Annotated[str | None, Key("The question in words, on one line.")]
    idle: Annotated[bool | None, Key("The agent's process says that no turn is under way.")]
    retrying: Annotated[bool | None, Key("Whether the observer sees the harness retrying a request to its model.")]
    cause: Annotated[str | None, Key("Why the request failed, in the harness's words.")]
    attempt: Annotated[int | None, Key("Which attempt at the request this is, as the harness counts them.")]
    max_attempts: Annotated[int | None, Key("After how many attempts the harness gives up.")]
    retry_at: Annotated[float | None, Key("The Unix time of the next attempt.")]
    process: Annotated[
        Literal["alive", "gone", "left"] | None,
        Key("The process lives, has exited, or lives and has closed this session.", holds_no_text=True),
    ]
    pane: Annotated[
        dict[str, str] | None,
        Key("Where the agent runs: `tmux` (a pane's id) and `socket`, `screen` and `window`, or `zellij`."),
    ]
    until: Annotated[float | None, Key("The Unix time until which the observation is known to hold.")]
    started_at: Annotated[float | None, Key("The Unix time at which the process started.")]
    child_at: Annotated[float | None, Key("The Unix time at which the process's newest child started.")]

    # Deduplication.
    match: Annotated[
        MatchRule | None,
        Key("The event may be a copy of one that has another id.", absence_matters=True, holds_no_text=True),
    ]
    copies: Annotated[
        dict[str, str] | None, Key("The ids of the copies that were merged into it, by route.", holds_no_text=True)
    ]
    copied: Annotated[
        bool | None, Key("Its log shows that it was copied from another session's.", absence_matters=True)
    ]
    repeats: Annotated[
        str | None,
        Key("The id of the session whose history this one's log repeats.", absence_matters=True, holds_no_text=True),
    ]
    logged_at: Annotated[
        float | None,
        Key("Its time in a fork's log, which is before the fork's own work began.", absence_matters=True),
    ]
    webhooks: Annotated[
        list[str] | None,
        Key("A digest of the webhook of each collector that forwarded it, and posts its notices.", holds_no_text=True),
    ]


class Declaration(NamedTuple):
    annotation: Any  # The value's type, without None.
    key: Key


def declarations(keys: type) -> dict[str, Declaration]:
    """Return the declarations of `EventData` or of `MatchRule`, by name."""
    found = {}
    for name, annotated in keys.__annotations__.items():
        optional, key = get_args(annotated)
        assert get_origin(optional) in (Union, UnionType), f"{name} must allow None"
        [annotation] = (each for each in get_args(optional) if each is not NoneType)
        found[name] = Declaration(annotation, key)
    return found


def _json_types(annotation: Any) -> tuple[type, ...]:
    """Return the Python types that JSON gives for such a value. The items of a list or an object are not checked."""
    if annotation is float:
        return float, int
    if get_origin(annotation) is Literal:
        return (str,)
    return (dict if is_typeddict(annotation) else get_origin(annotation) or annotation,)


class _Reader:
    def __init__(self, keys: type) -> None:
        self._types = {name: _json_types(each.annotation) for name, each in declarations(keys).items()}
        self._all_absent = dict.fromkeys(self._types)

    def read(self, values: Mapping[str, object] | None) -> Mapping[str, object]:
        if not values:
            return self._all_absent
        types = self._types
        return self._all_absent | {name: value for name, value in values.items() if type(value) in types.get(name, ())}


KEYS = {name: each.key for name, each in declarations(EventData).items()}
_DATA = _Reader(EventData)
_MATCH_RULE = _Reader(MatchRule)


def read_data(data: Mapping[str, object]) -> EventData:
    """Return every declared key, with None for one that is absent or has the wrong type. Do not change the result.

    Read it as `data["note"]`: mypy reports an unknown key there, and not in `data.get("note")`.
    """
    return cast(EventData, _DATA.read(data))


def read_match_rule(data: Mapping[str, object]) -> MatchRule:
    """Like `read_data`, for the keys inside `match`."""
    return cast(MatchRule, _MATCH_RULE.read(read_data(data)["match"]))
