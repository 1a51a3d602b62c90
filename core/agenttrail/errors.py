"""Failures that a person can act on."""


class AgenttrailError(Exception):
    """Names the thing, what is wrong with it and the next step. Commands print it without a traceback."""


class NotFound(AgenttrailError):
    """It never existed, or it has expired."""


class Unavailable(AgenttrailError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusesEverything(Unavailable):
    """The endpoint refuses whatever it is sent, as a wrong port or a broken proxy does. No record is at fault."""


def retry_after(error: Exception) -> float:
    """Return the seconds for which the endpoint asked to be left alone, or 0 if it did not ask."""
    return error.retry_after if isinstance(error, Unavailable) else 0
