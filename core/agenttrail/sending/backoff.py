"""How long to wait before trying again. The relay imports this, so it uses only modules that Python has loaded."""

import os


class Backoff:
    """Delays that double from `first_s` up to `longest_s`.

    Each delay is shortened by a random part of up to a half, so that senders that failed together do not all come
    back together.
    """

    def __init__(self, first_s: float, longest_s: float) -> None:
        self._first_s = first_s
        self._longest_s = longest_s
        self._step_s = first_s
        self.failures = 0  # Since the last success.

    def failed(self, retry_after_s: float = 0) -> float:
        """Count a failure and return the seconds to wait, which are never fewer than the endpoint asked for."""
        delay_s = self._step_s * (1 - os.urandom(1)[0] / 512)
        self._step_s = min(self._longest_s, self._step_s * 2)
        self.failures += 1
        return max(delay_s, retry_after_s)

    def succeeded(self) -> None:
        self._step_s = self._first_s
        self.failures = 0
