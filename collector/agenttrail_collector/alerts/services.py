"""The targets in `notify`: ntfy, Pushover, Telegram and the other services that Apprise knows by a URL.

Importing Apprise is slow, so this module is imported only when the setting has a URL.
"""

import logging
import re
import sys
from collections.abc import Iterator, Sequence

import apprise
from urllib3.exceptions import ConnectTimeoutError, ProxyError

from agenttrail.errors import AgenttrailError
from agenttrail_collector.alerts.delivery import Failure, url_id
from agenttrail_collector.alerts.messages import Message, without_mentions

_GUIDE = "https://appriseit.com"
_RENDER_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost", "Zulip")
_MARKDOWN = re.compile(r"[\\`*_~|<>\[\]#]")
_LINK_ATTRIBUTES = {"ntfy": "click", "Pushover": "supplemental_url"}  # What a tap on the notification opens.
_STATUS = re.compile(r"error=([1-5]\d\d)")  # ntfy's codes have two more digits.
_NEVER_ARRIVED = (ConnectTimeoutError, ProxyError)  # The first includes a refusal and an unknown host.

# Their warnings quote URLs and topics.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _failure_in(warning: str, error: BaseException | None) -> Failure | None:
    """Apprise only says whether it succeeded. Why it did not is in its warning, or in the error that it is handling."""
    if found := _STATUS.search(warning):
        status = int(found[1])
        return Failure(f"status {status}", status in (408, 429) or (status >= 500 and status != 501))
    if any(isinstance(each, _NEVER_ARRIVED) for each in _causes(error)):
        return Failure("no connection", may_retry=True)
    return Failure(type(error).__name__, may_retry=False) if error else None


class Service:
    setting = "notify"

    def __init__(self, url: str, position: int) -> None:
        # With no images, a phone fetches nothing from a third party. `send` has a thread to itself already.
        asset = apprise.AppriseAsset(app_id="agenttrail", image_url_mask="", image_url_logo="", async_mode=False)
        self._apprise = apprise.Apprise(asset=asset)
        service = apprise.Apprise.instantiate(url, asset)
        if service is None or getattr(service, "topics", None) == []:
            raise AgenttrailError(f"notify: URL {position} {_fault(url)}. The forms are listed at {_GUIDE}.")
        self._apprise.add(service)
        self._service, self._name = service, str(service.service_name)
        link = _LINK_ATTRIBUTES.get(self._name)
        self._link_attribute = link if link and not getattr(service, link, None) else None
        self.queue = self.url_id = url_id(url)
        self.title = f"URL {position} of notify ({self._name})"

    def _as_text(self, text: str) -> str:
        """Apprise escapes the text for a service that takes HTML or Markdown, but some render what it sends as text."""
        text = without_mentions(text).replace("](", "]\N{ZERO WIDTH SPACE}(")
        is_sent_as_text = self._service.resolve_format("text") == apprise.NotifyFormat.TEXT
        return _MARKDOWN.sub(r"\\\g<0>", text) if is_sent_as_text and self._name in _RENDER_TEXT_AS_MARKDOWN else text

    def _body(self, message: Message, title: str) -> str:
        """A short message, such as an SMS, keeps the link and the end of the detail."""
        room = self._service.body_maxlen - len(message.link) - (0 if self._service.title_maxlen else len(title)) - 4
        detail = message.detail if len(message.detail) <= room else "…" + message.detail[len(message.detail) - room :]
        return f"{self._as_text(detail)}\n{message.link}".lstrip()

    def send(self, message: Message) -> Failure | None:
        failures: list[Failure] = []

        def note(entry: apprise.NotifyLogEntry, _: object) -> None:
            if failure := _failure_in(entry.message, sys.exception()):
                failures.append(failure)

        if self._link_attribute:
            setattr(self._service, self._link_attribute, message.link)
        title = self._as_text(message.headline)
        body = self._body(message, title)
        if self._apprise.notify(body, title, body_format="text", log_callback=note, log_level=logging.WARNING):
            return None
        if not failures:
            return Failure("it was not sent", may_retry=False)
        # A URL can name several recipients, and those that it reached are not to get the notice again.
        reached_none = len(failures) >= len(self._service) and all(each.may_retry for each in failures)
        return failures[0]._replace(may_retry=reached_none)

    def close(self) -> None:
        """Apprise keeps no connection open."""


def _fault(url: str) -> str:
    """Say what is wrong with a URL, and quote no more of it than its scheme."""
    if not (scheme := re.match(r"[A-Za-z][A-Za-z0-9]{1,19}://", url)):
        return "does not begin with a service, as in ntfys://ntfy.sh/TOPIC"
    if scheme[0].lower() in ("http://", "https://"):
        return f"begins with {scheme[0]}, which names no service. A Slack-compatible webhook goes in webhook_url"
    return f"begins with {scheme[0]}, and Apprise either lacks that service or cannot use the rest of the URL"


def services(urls: Sequence[str]) -> list[Service]:
    """A URL that is given twice counts once."""
    return [Service(url, urls.index(url) + 1) for url in dict.fromkeys(urls)]
