import json

import pytest

from agenttrail.sending.address import Address, announce, running_collector
from agenttrail.sending.credentials import send_token
from agenttrail.sending.destination import Remote, remote_for_hooks, resolve, saved_form
from agenttrail.sending.drops import count_drops, read_drops

FAR = "https://trail.example.com"


def test_the_data_folders_token_is_used_only_on_this_machine(tmp_path):
    assert (resolve(tmp_path, f"{FAR}/", None), [*tmp_path.iterdir()]) == (Remote(FAR, None), [])
    assert resolve(tmp_path, FAR, "given") == Remote(FAR, "given")
    assert [resolve(tmp_path, url, None).token for url in (None, "http://localhost:1")] == [send_token(tmp_path)] * 2


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, Remote(FAR, "saved")),
        ({"TOKEN": "given"}, Remote(FAR, "saved")),
        ({"URL": FAR}, Remote(FAR, "saved")),
        ({"URL": FAR, "TOKEN": "given"}, Remote(FAR, "given")),
        ({"URL": "https://other.example.com"}, Remote("https://other.example.com", None)),
    ],
)
def test_the_token_that_setup_saved_goes_only_to_the_url_saved_with_it(tmp_path, monkeypatch, variables, expected):
    stored = {"format": 1, "url": FAR, "token": "saved"}
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/destination.json").write_text(json.dumps(stored))
    for name, value in variables.items():
        monkeypatch.setenv(f"AGENTTRAIL_{name}", value)

    assert (remote_for_hooks(tmp_path), json.loads(saved_form(Remote(FAR, "saved")))) == (expected, stored)


def test_the_stored_form_of_a_running_collector(tmp_path):
    with announce(tmp_path, "::", 4318) as secret:
        [path] = tmp_path.glob("server-*.json")
        assert json.loads(path.read_text()) == {"format": 1, "listen": "::", "port": 4318, "secret": secret}
        path.write_text('{"format": 1, "listen": "::", "port": 1}')  # As 0.1.0 wrote it.
        running = running_collector(tmp_path)

    assert (running.address, running.secret) == (Address("::", 1), "")


def test_the_stored_form_of_the_drops_which_starts_again_if_it_is_damaged(tmp_path):
    (tmp_path / "refused.json").write_text('{"a much longer reason, cut sh')
    for reason, count in (("a", 2), ("b", 1), ("a", 3)):
        count_drops(tmp_path, reason, count)

    assert json.loads((tmp_path / "refused.json").read_text()) == read_drops(tmp_path) == {"a": 5, "b": 1}
