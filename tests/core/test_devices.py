"""Pairing links, the devices in the data folder, and their signatures."""

import io
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import segno

from agenttrail.devices.invitations import accept, invite
from agenttrail.devices.registry import VARIABLE, Devices, as_variable, trusted_device
from agenttrail.errors import AgenttrailError, NotFound
from agenttrail.redaction import MASK, mask, mask_each
from agenttrail.settings import Settings
from agenttrail_cli import pairing
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.writer import SpoolWriter
from support.browser.devices import Phone, base64url
from support.terminals.playback import played
from support.world import USUAL_PORT


def names(home):
    return [each.name for each in Devices(home).pairings()]


def test_a_signature_holds_only_for_its_message_and_its_device():
    phone, other = Phone(), Phone()
    signature = phone.sign(b"yes")

    assert phone.device.verifies(b"yes", signature)
    assert not phone.device.verifies(b"no", signature)
    assert not other.device.verifies(b"yes", signature)
    for bad in ("", "é" * 86, signature[:-1], signature + "A", base64url(bytes(64)), base64url(b"\xff" * 64)):
        assert not phone.device.verifies(b"yes", bad)


def test_the_folder_holds_nothing_that_pairs(tmp_path):
    secret = invite(tmp_path, "phone")
    (path,) = (tmp_path / "devices").iterdir()

    assert secret.removeprefix("agt_pair_") not in path.name + path.read_text()
    for readable in (path.name, path.stem, f"agt_pair_{path.stem}", path.read_text(), "", "\ud800"):
        with pytest.raises(AgenttrailError, match="not this collector's"):
            accept(tmp_path, readable, Phone().public_key, "thief")
    assert accept(tmp_path, secret, Phone().public_key, "suggested").name == "phone"


def test_a_link_that_a_recorded_terminal_shows_is_masked(tmp_path):
    assert mask(f"http://127.0.0.1:4318/#pair={invite(tmp_path, None)}") == "http://127.0.0.1:4318/#pair=[masked]"


@pytest.mark.parametrize("base", ["http://127.0.0.1:4318", "https://a-long-name-of-a-laptop.example.ts.net"])
def test_a_links_qr_code_is_masked_in_a_log_and_on_a_screen(base):
    segno.make_qr(f"{base}/#pair=agt_pair_{'5f' * 16}").terminal(code := io.StringIO(), compact=True, border=2)
    rows = code.getvalue().splitlines()
    screen = played("".join(f"left pane │\x1b[97;40m{row}\x1b[0m\n" for row in rows), 1).view()

    for shown in (mask(code.getvalue()).splitlines(), mask_each(rows), [line.text for line in screen.lines]):
        assert [row for row in shown[1:-2] if MASK not in row or "▀" in row] == []


@pytest.mark.parametrize("art", ["█" * 60, "▄" * 50 + "▀" * 50, "█▀▀█ █▀▀█ █▀▀█ █▀▀▄ █▀▀▀ █▀▀█ █▀▀▄ █▀▀█", "██▀▄▀▄██"])
def test_bars_and_logos_are_not_taken_for_a_qr_code(art):
    assert mask(art) == art


@pytest.mark.parametrize("is_recorded", [True, False])
def test_no_link_is_made_for_a_terminal_that_a_run_shows_from_outside(tmp_path, monkeypatch, is_recorded):
    spool = SpoolWriter(str(tmp_path), {"command": ["tmux"], "cwd": "/"}, (80, 24))

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            spool.output(layout.TERMINAL, text.encode() if is_recorded else b"something else")

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(pairing, "_REACHES_A_SPOOL_S", 0)
    monkeypatch.setattr(pairing, "_is_below_a_recorder", lambda: False)
    with pytest.raises(AgenttrailError, match="is recorded") if is_recorded else nullcontext():
        pairing.print_link(Settings(home=tmp_path, port=int(USUAL_PORT)), None)
    spool.finish(0)

    assert (tmp_path / "devices").exists() != is_recorded


def test_of_many_who_race_for_a_link_one_is_paired(tmp_path):
    secret, start = invite(tmp_path, None), threading.Barrier(8)

    def race(phone):
        start.wait()
        return accept(tmp_path, secret, phone.public_key, "phone")

    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(race, Phone()) for _ in range(8)]

    assert sum("has been used" in str(each.exception()) for each in results) == 7
    assert names(tmp_path) == ["phone"]


@pytest.mark.parametrize(("age_s", "paired"), [(299, ["phone"]), (300, []), (-3600, [])])
def test_a_link_lasts_five_minutes(tmp_path, monkeypatch, age_s, paired):
    monkeypatch.setattr(time, "time", lambda: 10_000)
    secret = invite(tmp_path, "phone")
    monkeypatch.setattr(time, "time", lambda: 10_000 + age_s)
    if paired:
        accept(tmp_path, secret, Phone().public_key, "")
    else:
        with pytest.raises(AgenttrailError, match="has expired"):
            accept(tmp_path, secret, Phone().public_key, "")

    assert names(tmp_path) == paired
    assert list(tmp_path.glob("devices/*.invitation")) == []


def test_a_malformed_request_does_not_use_up_the_link(tmp_path):
    secret, key = invite(tmp_path, None), Phone().public_key
    off_the_curve = base64url(b"\x04" + b"\x01" * 64)
    for bad_key, name in (
        ("", "a"),
        (off_the_curve, "a"),
        (key + "=", "a"),
        (key, ""),
        (key, "a\x1b"),
        (key, "a" * 61),
    ):
        with pytest.raises(AgenttrailError, match="A device's"):
            accept(tmp_path, secret, bad_key, name)

    assert accept(tmp_path, secret, key, " My\nphone ").name == "My phone"


def test_devices_of_one_name_are_numbered_and_revoked_one_by_one(tmp_path):
    first, second, third = (Phone().pair(tmp_path) for _ in range(3))
    assert names(tmp_path) == ["phone", "phone 2", "phone 3"]

    assert Devices(tmp_path).revoke("phone") + Devices(tmp_path).revoke(third.id) == [first.device, third.device]
    assert [trusted_device(tmp_path, each.id) for each in (first, second, third)] == [None, second.device, None]
    with pytest.raises(NotFound):
        Devices(tmp_path).revoke("phone")
    with pytest.raises(AgenttrailError, match="paired before"):
        first.pair(tmp_path)


def test_a_remote_bridge_trusts_only_the_printed_keys_that_its_own_folder_has_not_revoked(tmp_path, monkeypatch):
    printed, revoked, unprinted = (Phone(name).pair(tmp_path) for name in ("Zoë's, a:b $x", "old", "new"))
    monkeypatch.setenv(VARIABLE, as_variable([printed.device, revoked.device]))
    Devices(tmp_path).revoke("old")

    assert trusted_device(tmp_path / "elsewhere", printed.id) == printed.device
    assert [trusted_device(tmp_path, each.id) for each in (printed, revoked, unprinted)] == [printed.device, None, None]


def test_the_stored_form_is_fixed_and_a_damaged_file_is_no_device(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 5.0)
    phone = Phone().pair(tmp_path)
    path = tmp_path / "devices" / f"{phone.id}.json"
    stored = {"format": 1, "name": "phone", "public_key": phone.public_key, "paired_at": 5.0}
    assert json.loads(path.read_text()) == stored

    for content in ("", "[]", json.dumps(stored | {"format": 2}), json.dumps(stored | {"public_key": "another"})):
        path.write_text(content)
        assert (Devices(tmp_path).find(phone.id), names(tmp_path)) == (None, [])
