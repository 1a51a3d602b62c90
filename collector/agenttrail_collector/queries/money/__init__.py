"""Where a session's money went, worked out from its stored events when it is asked for."""
