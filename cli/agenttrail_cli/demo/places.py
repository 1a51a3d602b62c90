"""The repositories and worktrees of the simulated agents, whose folders are not on any disk."""

from collections.abc import Iterable
from dataclasses import replace

from agenttrail.events import Session
from agenttrail.repositories.locator import Locator
from agenttrail_shippers.source import Machine

# The repository and the branch of each story's project. Those that share a repository are its worktrees.
_PLACES = {
    "accounts": ("shop", "main"),
    "billing": ("shop", "fix/refund-rounding"),
    "checkout": ("shop", "fix/order-totals"),
    "gateway": ("platform", "inventory-timeout"),
    "infra": ("platform", "main"),
    "search": ("platform", "faster-index"),
}


def in_its_place(session: Session) -> Session:
    if not session.project:
        return session
    project = session.project.rpartition("simulated-")[2]
    name, branch = _PLACES.get(project, (project, "main"))
    return replace(session, repository=f"example.com/simulated/{name}", branch=branch, checkout=session.project)


class _SimulatedLocator(Locator):
    def _located(self, session: Session, ts: float) -> Session:
        return in_its_place(session)


class SimulatedMachine(Machine):
    def locator(self, projects: Iterable[str] = ()) -> Locator:
        return _SimulatedLocator(self.host, self.home, self.environ)
