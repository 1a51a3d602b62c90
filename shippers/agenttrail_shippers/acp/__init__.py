"""The Agent Client Protocol, version 1, as `agenttrail acp` records it between an editor and an agent.

Keys: a session is its `sessionId`, under the harness whose log has the same id. A call is its `toolCallId`. Nothing
else has an id that a log shares, so it is keyed by its connection and its time, and the store matches it.
"""
