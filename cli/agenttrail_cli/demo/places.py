"""The repositories and worktrees of the simulated agents, whose folders are not on any disk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from agenttrail.events import Session
from agenttrail.repositories.locator import Locator
from agenttrail_cli.demo.steps import Place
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


def in_its_place(session: Session, place: Place | None = None) -> Session:
    if not session.project:
        return session
    project = session.project.rpartition("simulated-")[2]
    name, branch = _PLACES.get(project, (project, "main"))
    if place:
        session, name, branch = replace(session, host=place.host), place.repository, place.branch
    return replace(session, repository=f"example.com/simulated/{name}", branch=branch, checkout=session.project)


class _SimulatedLocator(Locator):
    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine.host, machine.home, machine.environ)
        self._places = machine.places

    def _located(self, session: Session, ts: float) -> Session:
        return in_its_place(session, self._places.get(session.project or ""))


@dataclass(frozen=True)
class SimulatedMachine(Machine):
    places: Mapping[str, Place] = field(default_factory=dict)  # By folder, for the stories that name their own.

    def locator(self, projects: Iterable[str] = ()) -> Locator:
        return _SimulatedLocator(self)
