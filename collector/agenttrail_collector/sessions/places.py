"""Decide a session's repository, branch and checkout from what its events say.

The latest event decides. An earlier one only fills in what is missing, so reading a log again, when its folder is gone
or holds something else, changes nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from agenttrail.events import PLACE_FIELDS, Session, TimelineEvent
from agenttrail_collector.sessions.summary import Summary

_SECOND_HAND = ("process", "record")  # These routes repeat what a log once said.
_order = attrgetter("ts", "seq")


def _filled(session: Session, other: Session) -> Session:
    if session.repository and other.repository and session.repository != other.repository:
        return session
    return replace(session, **{name: getattr(session, name) or getattr(other, name) for name in PLACE_FIELDS})


def _moved(session: Session, reported: Session) -> Session:
    if session.checkout and session.checkout != reported.checkout:
        project = f"{session.project}/"
        is_further_out = f"{session.checkout}/".startswith(f"{reported.checkout or ''}/")
        if is_further_out and project.startswith(f"{session.checkout}/"):  # Its own checkout has been deleted.
            return session
    return _filled(replace(session, **{name: getattr(reported, name) for name in PLACE_FIELDS}), session)


def placed(session: Session, summary: Summary, events: Sequence[TimelineEvent]) -> Session:
    """Return the session in its place after these events, and note in the summary which of them decided."""
    telling = sorted((event for event in events if event.session.repository or event.session.branch), key=_order)
    last_of_each = {(id(event.session), event.route): event for event in telling}
    for event in sorted(last_of_each.values(), key=_order):
        is_own_word = event.route not in _SECOND_HAND and event.session.project == session.project
        if is_own_word and _order(event) > summary.placed_by:
            session, summary.placed_by = _moved(session, event.session), _order(event)
        else:
            session = _filled(session, event.session)
    return session


def inherited(subagent: Session, root: Session) -> Session:
    """A subagent with no repository of its own has its root's, and the rest too unless it worked in another folder."""
    if subagent.repository or not root.repository:
        return subagent
    is_with_root = subagent.project in (None, root.project)
    return _filled(subagent, root) if is_with_root else replace(subagent, repository=root.repository)
