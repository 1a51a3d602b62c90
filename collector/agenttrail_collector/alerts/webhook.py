"""The target `webhook_url`, which gets each notice in the form that Slack takes."""

import html

from agenttrail.sending.client import http_client
from agenttrail.sending.replies import Rules, Verdict, exchange
from agenttrail_collector.alerts.delivery import LONGEST_RETRY_S, Failure, url_id
from agenttrail_collector.alerts.messages import Message, without_mentions

_TIMEOUT_S = 10
_RULES = Rules(may_send_twice=False, accepts_web_page=True, longest_retry_after_s=LONGEST_RETRY_S)


class Webhook:
    queue = "webhook"
    title = "The webhook"
    setting = "webhook_url"

    def __init__(self, url: str) -> None:
        self._url, self.url_id = url, url_id(url)
        self._client = http_client(url, _TIMEOUT_S)

    def send(self, message: Message) -> Failure | None:
        summary = ": ".join(filter(None, (message.headline, message.detail)))
        body = {
            "text": f"{without_mentions(html.escape(summary, quote=False))}\n{message.link}",
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "notice": message.about,
            "session": message.session,
        }
        reply = exchange(self._client, "POST", self._url, _RULES, json=body)
        if reply.verdict is Verdict.ACCEPTED:
            return None
        cause = type(reply.error).__name__ if reply.error else f"status {reply.status}"
        return Failure(cause, reply.verdict is Verdict.LATER, reply.retry_after_s)

    def close(self) -> None:
        self._client.close()
