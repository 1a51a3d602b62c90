"""Check an action against what was offered, and describe it for the transcript."""

from agenttrail.cleaning import safe_text
from agenttrail.control.messages import Action, OfferedQuestion, question_digest
from agenttrail.errors import AgenttrailError
from agenttrail_pty.control import replies
from agenttrail_pty.spool.notes import ActionRecord

_NOT_AS_SEEN = "The question or the option is not the one that the screen shows."


def record_of(action: Action, device: str, question: OfferedQuestion | None, pastes: bool) -> ActionRecord:
    """An answer is checked against the question, and a reply against the rules for one."""
    if action.action == "interrupt":
        return ActionRecord(action.showing, device, "interrupt", f"{device} interrupted")
    if action.action == "reply":
        text = replies.checked_reply(action.text or "", pastes)
        return ActionRecord(action.showing, device, "reply", f"{device} replied", safe_text(text))
    if not question or action.question != question_digest(question.text):
        raise AgenttrailError(_NOT_AS_SEEN)
    if (action.option, action.label) not in [*enumerate(question.options)]:
        raise AgenttrailError(_NOT_AS_SEEN)
    return ActionRecord(action.showing, device, "answer", f'{device} answered "{action.label}"', question.text)
