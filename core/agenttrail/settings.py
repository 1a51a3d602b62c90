"""Settings: flags first, then `AGENTTRAIL_*` variables, then `config.toml` in the data folder."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, cast
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agenttrail.config import FILE_NAME, read_config
from agenttrail.errors import AgenttrailError
from agenttrail.home import data_folder
from agenttrail.times import parse_retention

_PREFIX = "AGENTTRAIL_"


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://(?:[^\s/?#@]+@)?(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", text):
        raise ValueError("write a URL such as http://127.0.0.1:4318")
    return text.rstrip("/")


def _webhook(text: str) -> str:
    _url(text.partition("?")[0])
    return text


def _url_list(given: object) -> object:
    """A text holds several URLs as JSON, or with spaces or commas between them. A URL may have commas of its own."""
    if not isinstance(given, str):
        return given
    if given.lstrip().startswith("["):
        return json.loads(given)
    return [url for url in re.split(r",?\s+|,(?=\w+://)", given) if url]


def _header_pairs(given: object) -> object:
    """A variable holds headers as OpenTelemetry's own do: `name=value,name=value`, percent-encoded."""
    if not isinstance(given, str):
        return given
    pairs = [pair.partition("=") for pair in given.split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("write headers as name=value,name=value")
    return {name.strip(): unquote(value.strip()) for name, _, value in pairs}


def _header_value(text: str) -> str:
    if not re.fullmatch(r"[ -~]+", text):
        raise ValueError("a header's value is printable ASCII")
    return text


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("a token is printable ASCII with no spaces")
    return text


Retention = Annotated[float, BeforeValidator(lambda value: parse_retention(str(value)))]
Url = Annotated[str, AfterValidator(_url)]
Token = Annotated[str, AfterValidator(_token)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
Headers = Annotated[dict[HeaderName, HeaderValue], BeforeValidator(_header_pairs)]
Port = Annotated[int, Field(ge=0, le=65_535)]
Paths = Annotated[list[Path], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Rate = Annotated[float, Field(ge=0, le=10**6)]


class Section(BaseModel):
    """A table of `config.toml`."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class Price(Section):
    """US dollars per million tokens. A cache rate that is not given is the input rate."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    web_searches: Rate | None = None  # For a thousand searches. If it is not given, the listed fee applies.


class Endpoint(Section):
    """Where an exporter sends, and its credentials. It is on when `url` is set."""

    url: Url | None = Field(default=None, repr=False)
    token: Token | None = Field(default=None, repr=False)
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    tenant: HeaderValue | None = None
    headers: Headers = Field(default={}, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class Settings(BaseModel):
    """`agenttrail_shippers.settings` extends it with what each harness declares, and loads it."""

    model_config = ConfigDict(
        defer_build=True,  # Only the subclass is used, and building a model takes milliseconds.
        extra="forbid",
        str_strip_whitespace=True,
    )

    home: Path
    retention: Retention | None = None
    totals_retention: Retention | None = None
    listen: str = "127.0.0.1"
    port: Port = 4318
    grpc_port: Port = 4317
    url: Url | None = None
    public_url: Url | None = None
    grafana_url: Url | None = None
    grafana_password: str | None = Field(default=None, repr=False)
    webhook_url: Annotated[str, AfterValidator(_webhook)] | None = Field(default=None, repr=False)
    notify: Annotated[list[str], BeforeValidator(_url_list)] = Field(default=[], repr=False)
    notify_finished: bool = True
    long_turn_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 60
    token: Token | None = Field(default=None, repr=False)
    agent: str | None = None
    ticket: str | None = None
    control: bool = False  # `run` reads this by itself, to start quickly.
    export_text: bool = True
    loki: Endpoint = Endpoint()
    tempo: Endpoint = Endpoint()
    forward: Endpoint = Endpoint()
    folders: Section = Section()  # For each source of logs, the places to search besides its usual one.
    prices: dict[str, Price] = {}

    @property
    def config_file(self) -> Path:
        return self.home / FILE_NAME


def _variables(model: type[Settings]) -> dict[str, Any]:
    """Return what the variables say. Most people set none, and are spared a library that is slow to import."""
    if {name.upper() for name in os.environ if name.upper().startswith(_PREFIX)} <= {f"{_PREFIX}HOME"}:
        return {}
    from pydantic_settings import EnvSettingsSource, SettingsError

    class Source(EnvSettingsSource):
        def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
            """These two have forms of their own, which their types read. Any other table or list is JSON."""
            has_own_form = field_name in ("headers", "notify")
            return value if has_own_form else super().decode_complex_value(field_name, field, value)

    options: dict[str, Any] = {"env_ignore_empty": True, "env_nested_delimiter": "_", "env_nested_max_split": 1}
    try:
        return Source(cast(Any, model), env_prefix=_PREFIX, **options)()
    except SettingsError as error:
        raise AgenttrailError(f"A variable that stands for a table must hold JSON: {error}.") from None


def resolve_settings(model: type[Settings], flags: Mapping[str, object]) -> Settings:
    """Validate the flags, the variables and the file together, and name the place of each fault."""
    home = Path(data_folder())
    saved = read_config(home)
    if "home" in saved:
        raise AgenttrailError(f"{home / FILE_NAME} cannot move the folder that it is in. Set AGENTTRAIL_HOME.")
    given = {key: value for key, value in flags.items() if value is not None}
    variables = _variables(model)
    tables = {
        key: saved[key] | table
        for key, table in variables.items()
        if isinstance(table, dict) and isinstance(saved.get(key), dict)
    }
    try:
        return model.model_validate(saved | variables | tables | given | {"home": home})
    except ValidationError as error:
        problems = []
        for each in error.errors():
            key, place = str(each["loc"][0]), ".".join(map(str, each["loc"]))
            if key in given:
                place = f"--{key.replace('_', '-')}"
            elif key in variables and (key not in tables or each["loc"][1] in variables[key]):
                place = f"AGENTTRAIL_{'_'.join(map(str, each['loc'][:2])).upper()}"
            else:
                place = f"{place} in {home / FILE_NAME}"
            unknown = each["type"] == "extra_forbidden"
            reason = "there is no such setting" if unknown else each["msg"].removeprefix("Value error, ")
            problems.append(f"{place}: {reason}.")
        raise AgenttrailError("\n".join(problems)) from None
