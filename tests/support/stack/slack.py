"""A stand-in for Slack's incoming webhooks. It also refuses text that Slack would take as markup or a mention."""

import html
import json
import re

from support.stack.receivers import Receiver

_LONGEST_TEXT = 40_000
_MARKUP = re.compile(r"[<>]|&(?!amp;|lt;|gt;)|@\w")
_SWITCHES = ("mrkdwn", "unfurl_links", "unfurl_media")  # Slack does each of these unless it is told not to.


class Slack(Receiver):
    """`messages` holds each message as a person would read it."""

    def __init__(self):
        self.messages = []
        super().__init__()

    def take(self, path, content_type, body):
        try:
            payload = json.loads(body)
        except ValueError:
            payload = None
        if not isinstance(payload, dict) or content_type != "application/json":
            return self.refuse(400, "invalid_payload")
        text = payload.get("text")
        if not isinstance(text, str) or not text.strip():
            return self.refuse(400, "no_text")
        if len(text) > _LONGEST_TEXT or _MARKUP.search(text) or any(payload.get(each, True) for each in _SWITCHES):
            return self.refuse(400, f"not shown as it was written: {text}")
        self.messages.append(html.unescape(text).replace("\N{ZERO WIDTH SPACE}", ""))
        return 200, "ok"
