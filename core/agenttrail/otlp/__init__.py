"""Events as OpenTelemetry log records and spans, and back. docs/api.md has the tables.

Every event is a log record, which holds all of it. One that opens a session, or closes a turn, a model call
or a tool call, is also a span with the same attributes and no body.
"""
