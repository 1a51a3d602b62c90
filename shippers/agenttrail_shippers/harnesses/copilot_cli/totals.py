"""Take a run's tokens from the totals that are written when it exits, in releases that log no single response's.

1.0.30 starts these totals afresh at each resume, and 1.0.70 carries them on. A log does not say which release resumed
it, so the two are told apart by the output of the run's own replies, which both record.
"""

from dataclasses import dataclass, field

from agenttrail.events import Tokens
from agenttrail_shippers.harnesses.copilot_cli.records import tokens
from agenttrail_shippers.values import Record, mapping, nested


@dataclass
class Totals:
    at_last_exit: dict[str, Tokens] = field(default_factory=dict)  # By model.
    run_output: int = 0  # The output tokens of the replies since the session was last opened.
    itemised: bool = False  # Responses have been reported one by one since the last exit.

    def close(self, metrics: Record) -> dict[str, Tokens]:
        """Take the `modelMetrics` of an exit, and return by model what has not been reported."""
        found = {model: tokens(mapping(nested(each, ["usage"]))) for model, each in metrics.items()}
        totals = {model: used for model, used in found.items() if used}
        before = self.at_last_exit if self._carries_on(totals) else {}
        added = {
            model: Tokens(*(now - then for now, then in zip(used, before.get(model, Tokens()), strict=True)))
            for model, used in totals.items()
        }
        unreported = {} if self.itemised else {model: used for model, used in added.items() if any(used)}
        self.at_last_exit, self.run_output, self.itemised = totals or self.at_last_exit, 0, False
        return unreported

    def _carries_on(self, totals: dict[str, Tokens]) -> bool:
        for model, earlier in self.at_last_exit.items():
            if any(now < then for now, then in zip(totals.get(model, Tokens()), earlier, strict=True)):
                return False
        unexplained = sum(used.output for used in totals.values()) - self.run_output
        return 2 * unexplained >= sum(used.output for used in self.at_last_exit.values())
