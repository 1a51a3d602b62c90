"""Logs that are rewritten JSON documents, through a made-up harness: a list of notes, and a folder of further ones."""

import json
import os
import re
from pathlib import Path

import pytest

from agenttrail_shippers.documents import LARGEST_DOCUMENT, Contents, Documents, DocumentSource
from agenttrail_shippers.logs.discovery import survey
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START


class Notes(Parser[State]):
    state_type = State

    def handle(self, record):
        self.machine.environ["fed"].append(record["id"])
        self.describe(harness="notes", id="one", project=self.context["project"])
        self.emit("message", record["id"], ts=START, body=record["text"])


class Notebook(DocumentSource):
    name, version, pattern, depth, unsettled = "notes", 1, re.compile(r"notes\.json"), 0, 2

    def roots(self, projects):
        return [self.machine.home]

    def companions(self, path):
        return [str(Path(path).with_name(name)) for name in ("project.json", "more")]

    def contents(self, path, documents):
        project, more = self.companions(path)
        if (notes := documents.read(path)) is None:
            return None
        return Contents({"project": documents.read(project)}, [*notes, *sorted(Path(more).glob("*"))])

    def parser(self, path):
        return Notes


class Desk:
    def __init__(self, folder):
        self.path, self.fed, self.saved, self.skipped = folder / "notes.json", [], None, {}
        self.source = Notebook(Machine("laptop", folder, folder, {"fed": self.fed}))
        (folder / "more").mkdir()

    def put(self, name, content):
        """Write a file as if some time ago, so that no reader waits for the rest of it."""
        path = self.path.parent / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        os.utime(path, (START, START))
        return self

    def write(self, *texts):
        return self.put("notes.json", [{"id": place, "text": text} for place, text in enumerate(texts)])

    def read(self, budget=2**20):
        """Return the texts that one pass gives, with a restart after each read."""
        self.fed.clear()
        texts, done = [], False
        while not done:
            reader = self.source.open(str(self.path), self.saved)
            texts += [event.body for event in reader.read(budget)[0]]
            self.saved, self.skipped, done = json.loads(json.dumps(reader.save())), reader.skipped(), reader.done
        return texts


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_rewrite_feeds_only_the_last_records_and_gives_only_what_differs(desk):
    assert desk.write(*"abcdef").read() == list("abcdef")

    assert (desk.write(*"abcdeFg").read(), desk.fed) == (["F", "g"], [4, 5, 6])
    assert desk.write(*"abcdeFg").read() == []
    assert desk.write(*"abcdefg").read() == ["f"]


def test_a_change_to_an_early_record_or_a_shorter_document_is_read_from_the_start(desk):
    desk.write(*"abcdef").read()

    assert (desk.write(*"aBcdef").read(), desk.fed) == (["B"], [0, 1, 2, 3, 4, 5])
    assert desk.write(*"aX").read() == ["X"]


def test_a_new_context_gives_the_events_that_it_changes(desk):
    desk.write(*"abcd").read()

    assert desk.put("project.json", "/work/shop").read() == list("abcd")


def test_small_reads_with_restarts_between_them_give_each_event_once(desk):
    assert desk.write(*"abcdefghijkl").read(budget=50) == list("abcdefghijkl")


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty document"), (b'[{"id": 0, "te', "document that is not whole JSON")],
)
def test_a_damaged_document_is_counted_and_keeps_its_place(desk, content, reason):
    desk.write(*"abcd").read()

    assert (desk.put("notes.json", content).read(), desk.skipped) == ([], {reason: 1})
    assert (desk.write(*"abcde").read(), desk.fed, desk.skipped) == (["e"], [2, 3, 4], {})


@pytest.mark.parametrize("name", ["notes.json", "project.json", "more/1.json"])
def test_a_document_that_is_being_written_is_waited_for(desk, monkeypatch, name):
    desk.write("a").put("project.json", "/work/shop").put("more/1.json", {"id": "b", "text": "b"})
    whole = (desk.path.parent / name).read_bytes()
    desk.put(name, whole[:5])
    monkeypatch.setattr("time.time", lambda: START)
    monkeypatch.setattr("time.monotonic", lambda: 100)
    reader = desk.source.open(str(desk.path), None)

    events = reader.read(1000)[0]
    assert (reader.resume_at, reader.skipped()) == (100.5, {})
    desk.put(name, whole)
    events += reader.read(1000)[0]

    assert [(each.body, each.session.project) for each in events] == [("a", "/work/shop"), ("b", "/work/shop")]
    assert (reader.done, reader.resume_at) == (True, None)


def test_a_document_past_the_limit_is_refused_by_its_size(desk):
    os.truncate(desk.write("a").path, LARGEST_DOCUMENT + 1)

    assert (desk.read(), desk.skipped) == ([], {"document over 128 MiB": 1})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_document_saved_another_way_is_read(desk, encoding):
    assert desk.put("notes.json", '[{"id": 0, "text": "né\t\\ud800"}]'.encode(encoding)).read()[0].startswith("né\t")


def test_files_of_one_record_each_are_fed_once_and_a_bad_one_costs_only_itself(desk):
    desk.write().put("more/0.json", b"{").put("more/1.json", [])
    for name in "abcd":
        desk.put(f"more/{name}.json", {"id": name, "text": name})
    assert desk.read() == list("abcd")

    assert (desk.put("more/e.json", {"id": "e", "text": "e"}).read(), desk.fed) == (["e"], list("cde"))
    assert desk.skipped == {"document that is not whole JSON": 1, "record that is not a JSON object": 1}


@pytest.mark.parametrize("name", ["project.json", "more/1.json"])
def test_a_change_to_a_companion_or_inside_one_wakes_its_log(desk, name):
    desk.write("a").put(name, "before")
    found = survey([desk.source], (), 0)
    [log] = found.logs.values()
    before = log.signature
    desk.put(name, "and after")

    assert found.woken_by({str(desk.path.with_name("other.json"))}) == set()
    assert found.woken_by({str(desk.path.parent / name)}) == {log.path}
    assert log.refresh()
    assert log.signature != before


def test_a_file_of_lines_gives_its_whole_objects_and_counts_the_damaged_ones(tmp_path):
    (tmp_path / "lines").write_bytes(b'\xef\xbb\xbf{"a": 1}\r\n\n[2]\n{"b\n{"c": 3}\n{"d":')
    documents = Documents()

    assert documents.read_lines(tmp_path / "lines") == [{"a": 1}, {"c": 3}]
    assert documents.left_out == ["line that is not one JSON object in UTF-8"] * 2
