"""Wire up the tasks that tell a person when an agent needs one."""

from agenttrail.settings import Settings
from agenttrail_cli.links import local_url
from agenttrail_cli.wiring.tasks import Task
from agenttrail_collector.alerts.attention import Notifier
from agenttrail_collector.alerts.webhook import Webhook
from agenttrail_collector.sessions.sleeps import SleepRecorder
from agenttrail_collector.store.writer import Store


def notifying_tasks(settings: Settings, store: Store) -> list[Task]:
    """Call it once the collector has announced its address."""
    tasks: list[Task] = [SleepRecorder(store.path.parent).run, Notifier(store, posting=bool(settings.webhook_url)).run]
    if settings.webhook_url:
        base_url = settings.public_url or local_url(settings)
        tasks.append(Webhook(store, settings.webhook_url, base_url, settings.export_text).run)
    return tasks
