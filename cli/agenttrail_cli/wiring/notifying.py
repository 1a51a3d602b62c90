"""Wire up the tasks that tell a person when an agent needs one."""

from agenttrail.settings import Settings
from agenttrail_cli.links import local_url
from agenttrail_cli.wiring.tasks import Task
from agenttrail_collector.alerts.delivery import Courier, Target
from agenttrail_collector.alerts.notices import Notifier
from agenttrail_collector.alerts.webhook import Webhook
from agenttrail_collector.sessions.sleeps import SleepRecorder
from agenttrail_collector.store.writer import Store


def notice_targets(settings: Settings) -> list[Target]:
    targets: list[Target] = []
    if settings.notify:
        from agenttrail_collector.alerts.services import services

        targets += services(settings.notify)
    return [Webhook(settings.webhook_url), *targets] if settings.webhook_url else targets


def link_base(settings: Settings) -> str:
    return settings.public_url or local_url(settings)


def notifying_tasks(settings: Settings, store: Store) -> list[Task]:
    """Call it once the collector has announced its address."""
    targets, long_turn_s = notice_targets(settings), settings.long_turn_s if settings.notify_finished else None
    notifier = Notifier(store, [target.queue for target in targets], long_turn_s)
    couriers = (Courier(store, target, link_base(settings), settings.export_text) for target in targets)
    return [SleepRecorder(store.path.parent).run, notifier.run, *(courier.run for courier in couriers)]
