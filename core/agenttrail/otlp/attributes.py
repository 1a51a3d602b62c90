"""Which attribute holds each field."""

from typing import NamedTuple

SCOPE = "agenttrail"
VERSION = "1"

SESSION_ATTRIBUTES = {
    "harness": "service.name",
    "id": "gen_ai.conversation.id",
    "scope": "agenttrail.session.scope",
    "agent": "gen_ai.agent.name",
    "ticket": "agenttrail.ticket",
    "project": "agenttrail.project",
    "host": "host.name",
    "relation": "agenttrail.session.relation",
    "parent_id": "agenttrail.session.parent_id",
    "root_id": "agenttrail.session.root_id",
    "spawn_call_id": "agenttrail.session.spawn_call_id",
    "family_scope": "agenttrail.session.family_scope",
    "repository": "agenttrail.repository",
    "branch": "vcs.ref.head.name",
    "checkout": "agenttrail.checkout",
}
REPOSITORY_NAME = "vcs.repository.name"  # By the conventions it leaves out the owner, so it tells no two apart.
REPOSITORY_URL = "vcs.repository.url.full"
EVENT_ATTRIBUTES: dict[str, tuple[str, type | tuple[type, ...]]] = {
    "id": ("agenttrail.id", str),
    "kind": ("agenttrail.kind", str),
    "status": ("agenttrail.status", str),
    "route": ("agenttrail.route", str),
    "seq": ("agenttrail.seq", int),
    "tool": ("gen_ai.tool.name", str),
    "duration_s": ("agenttrail.duration_s", (int, float)),
    "detail": ("agenttrail.detail", str),
    "turn_id": ("agenttrail.turn_id", str),
    "call_id": ("gen_ai.tool.call.id", str),
    "model": ("gen_ai.request.model", str),
    "cost_usd": ("agenttrail.cost_usd", (int, float)),
    "fact": ("agenttrail.fact", int),
    "alias": ("agenttrail.alias", int),
    "edition": ("agenttrail.edition", int),
}


class _TokenAttributes(NamedTuple):
    """These are in the order of the fields of `Tokens`."""

    input: str = "gen_ai.usage.input_tokens"
    output: str = "gen_ai.usage.output_tokens"
    cache_read: str = "gen_ai.usage.cache_read.input_tokens"
    cache_write: str = "gen_ai.usage.cache_creation.input_tokens"
    cache_write_1h: str = "agenttrail.usage.cache_creation_1h.input_tokens"


TOKEN_ATTRIBUTES = _TokenAttributes()
CACHE_WRITE_ALIAS = "gen_ai.usage.cache_write.input_tokens"
# These repeat keys of `data`, so that a query can reach them. They are not read back.
CONTEXT_ATTRIBUTES = {"context_tokens": "agenttrail.context.tokens", "context_window": "agenttrail.context.window"}
DATA_ATTRIBUTE = "agenttrail.data"
RECORDING_ATTRIBUTE = "agenttrail.recording.id"
BOOKMARK_ATTRIBUTES = {
    "id": "agenttrail.id",
    "event_id": "agenttrail.bookmark.event_id",
    "changed_at": "agenttrail.bookmark.changed_at",
    "deleted": "agenttrail.bookmark.deleted",
}
