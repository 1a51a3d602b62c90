"""Options that several commands take."""

from typing import Annotated

from typer import Option

from agenttrail.settings import Settings
from agenttrail_shippers.settings import load_settings

Port = Annotated[
    int | None, Option(help="HTTP port of the viewer, the API and OTLP. 4318 unless set; 0 picks a free one.")
]
GrpcPort = Annotated[int | None, Option(help="Port of OTLP over gRPC. 4317 unless set; 0 picks a free one.")]
Listen = Annotated[str | None, Option(metavar="ADDRESS", help="Address to listen on. 127.0.0.1 unless set.")]
NoOpen = Annotated[bool, Option("--no-open", help="Print the link without opening a browser.")]
Retention = Annotated[
    str | None,
    Option(metavar="AGE", help="How long to keep sessions, as in 30d, 6mo or forever. It is saved in the store."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON array.")]
SessionId = Annotated[str | None, Option(metavar="ID", help="A session's id or key, or the start of one.")]
Choice = Annotated[
    list[str] | None, Option(metavar="VALUE", help="Only sessions with this value. Repeat it for either.")
]
Repository = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Only this repository, as in shop, acme/shop or github.com/acme/shop. It can repeat."),
]
Moment = Annotated[str | None, Option(metavar="TIME", help="A time, as in 2026-12-31T09:00, or an age, as in 2h.")]


def settings_for_writing(**flags: object) -> Settings:
    """Return the settings of a command that applies the retention, once a person has agreed to a lower one."""
    settings = load_settings(**flags)
    if settings.retention:
        from agenttrail_cli.retention_prompt import confirm_retention

        confirm_retention(settings)
    return settings
