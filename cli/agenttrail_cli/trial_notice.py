"""`doctor --notify`: send a test to each target of notices, and say how it went."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import is_loopback
from agenttrail.settings import Settings
from agenttrail_cli.wiring.notifying import link_base, notice_targets
from agenttrail_collector.alerts.delivery import Failure, Target
from agenttrail_collector.alerts.messages import trial


def send_trial(settings: Settings) -> bool:
    """Return whether every target confirmed it."""
    if not (targets := notice_targets(settings)):
        raise AgenttrailError(
            f'Notices go nowhere yet. Put a line such as notify = "ntfys://ntfy.sh/TOPIC" in {settings.config_file}, '
            "or set AGENTTRAIL_NOTIFY or AGENTTRAIL_WEBHOOK_URL."
        )
    base_url = link_base(settings)

    def send(target: Target) -> Failure | None:
        with closing(target):
            return target.send(trial(base_url))

    with ThreadPoolExecutor(len(targets)) as pool:
        failures = list(pool.map(send, targets))
    for target, failure in zip(targets, failures, strict=True):
        outcome = f"did not confirm the test ({failure.cause}). Check {target.setting}" if failure else "took the test"
        print(f"{target.title} {outcome}.")
    if is_loopback(base_url):
        print(f"Links lead to {base_url}, which a phone cannot open. Set public_url to an address that it can.")
    return not any(failures)
