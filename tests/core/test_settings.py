import pytest

from agenttrail.errors import AgenttrailError
from agenttrail_shippers.settings import load_settings


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_HOME", str(tmp_path))
    return tmp_path / "config.toml"


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    config.write_bytes(b'\xef\xbb\xbfport = 1\r\ngrpc_port = 1\r\nretention = "2 days"\r\n')
    monkeypatch.setenv("AGENTTRAIL_PORT", "2")
    monkeypatch.setenv("AGENTTRAIL_GRPC_PORT", "2")
    monkeypatch.setenv("AGENTTRAIL_URL", "")
    settings = load_settings(port=3, listen=None)

    assert (settings.port, settings.grpc_port, settings.retention, settings.listen, settings.url) == (
        3,
        2,
        172_800,
        "127.0.0.1",
        None,
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("opening", ["", "\ufeff"])
def test_the_file_can_be_saved_in_any_ordinary_way(config, opening, line_end):
    lines = ["agent='設定 مرحبا'  # café", "", '\tticket  =  " T-1 "', "[ folders ]", 'codex = [ "/données", ]']
    config.write_bytes((opening + line_end.join(lines)).encode())
    settings = load_settings()

    assert (settings.agent, settings.ticket, str(*settings.folders.codex)) == ("設定 مرحبا", "T-1", "/données")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"retention = 7", "retention in .*config.toml: '7' is not a length of time"),
        (b'[folders]\nclaude = ["x"]', "folders.claude in .*config.toml: there is no such setting"),
        (b"port = ", "Cannot read .*config.toml: Invalid value"),
        ("port = 1".encode("utf-16"), "config.toml is not UTF-8 text"),
        ("port =\N{NO-BREAK SPACE}1".encode(), r"column 7\)\. That is a no-break space"),
        ("port = 1\r\nagent = “me”".encode(), r"line 2, column 9\)\. That is a left double quotation mark"),
        (b'home = "/x"', "Set AGENTTRAIL_HOME"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(config, content, message):
    config.write_bytes(content)

    with pytest.raises(AgenttrailError, match=message):
        load_settings()


def test_a_bad_variable_is_named_and_a_token_is_not_repeated(config, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_TOKEN", "two words")

    with pytest.raises(AgenttrailError) as raised:
        load_settings()
    assert str(raised.value) == "AGENTTRAIL_TOKEN: a token is printable ASCII with no spaces."


def test_a_harnesss_settings_are_variables_too(config, monkeypatch):
    config.write_text('[folders]\ngptme = "/from/file"')
    monkeypatch.setenv("AGENTTRAIL_FOLDERS_CLAUDE_CODE", '["/a", "/b"]')
    monkeypatch.setenv("AGENTTRAIL_AGENT_EVENTS_TYPE_COLUMN", "kind")
    settings = load_settings()

    assert [*map(str, settings.folders.claude_code + settings.folders.gptme)] == ["/a", "/b", "/from/file"]
    assert (settings.agent_events.type_column, settings.agent_events.table) == ("kind", "events")


def test_variables_of_any_case_give_headers_as_pairs_and_other_tables_as_json(config, monkeypatch):
    monkeypatch.delenv("AGENTTRAIL_PORT")
    monkeypatch.setenv("agenttrail_loki_headers", "X-Team=a%20b")
    assert load_settings().loki.headers == {"X-Team": "a b"}

    monkeypatch.setenv("AGENTTRAIL_PRICES", "cheap")
    with pytest.raises(AgenttrailError, match="must hold JSON"):
        load_settings()
