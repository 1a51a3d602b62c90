"""Events of sessions that edit files and run commands."""

from dataclasses import replace

from agenttrail.cleaning import clean
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail_collector.queries.edits.of_session import session_changes
from agenttrail_shippers.bodies import arguments_text
from agenttrail_shippers.diffs import Edit

SHOP = "github.com/acme/shop"


class Worker:
    """Each thing that it does comes a second after the one before."""

    def __init__(self, name, at, folder="/w/shop", **about):
        about = {"host": "laptop", "repository": SHOP, "checkout": folder, "project": folder} | about
        self.session, self.at, self.events = Session("acme", name, **about), at, []
        self.add("prompt", detail=f"Task of {name}")

    def subagent(self, name):
        child = Worker(name, self.at)
        root = self.session.root_id or self.session.id
        child.session = replace(self.session, id=name, relation="subagent", parent_id=self.session.id, root_id=root)
        child.events.clear()
        return child

    def add(self, kind, key=None, **fields):
        self.at += 1
        event = TimelineEvent(self.session, digest(kind, key or self.at), self.at, kind, **fields)
        clean(event)
        self.events.append(event)
        return self

    def edits(self, path, hunks="-a\n+b", status="ok", fact=None, **data):
        fields = Edit(path, hunks).fields()
        return self.add("diff", tool="Edit", status=status, fact=fact, **fields | {"data": fields["data"] | data})

    def runs(self, command, output="", status="ok", **data):
        call = {"key": f"call {self.at}", "call_id": f"call {self.at}", "tool": "Bash"}
        self.add("tool_call", detail=command, body=arguments_text({"command": command, "description": "Do"}), **call)
        return self.add("tool_result", status=status, body=output, data=data, **call) if status else self


def store(world, *workers):
    with world.store() as opened:
        opened.send([event for worker in workers for event in worker.events])


def changes(world, session, with_diffs=False):
    with world.queries() as queries:
        return session_changes(queries, queries.find(session)[0], with_diffs)


def files(world, session):
    return [(row["path"], row["added"], row["removed"], row["change"]) for row in changes(world, session)["items"]]
