"""All that is known of a harness is in its folder, and reading the descriptors is cheap."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from agenttrail_shippers.harnesses import all_harnesses

ROOT = Path(__file__).parents[2]
PARTS = ("core", "shippers", "pty_bridge", "collector", "viewer", "cli", "grafana")
SOURCES = [*(f"{part}/agenttrail*/**/*.py" for part in PARTS), "viewer/web/src/**/*.*"]
MAY_NAME_HARNESSES = ("shippers/agenttrail_shippers/harnesses/", "cli/agenttrail_cli/demo/")
# These only look like harnesses. Each is excused as this exact text, in this one file.
NAMESAKES = [
    ("core/agenttrail/otlp/encoding.py", '"claude": "anthropic"'),  # How a provider's model names begin.
    ("core/agenttrail/otlp/encoding.py", '"gemini": "gcp.gemini"'),
    ("core/agenttrail/redaction/names.py", "|anthropic|gemini|"),  # Providers, as in GEMINI_API_KEY.
    ("collector/agenttrail_collector/sessions/prices.py", "genai_prices"),  # A library.
    ("collector/agenttrail_collector/sessions/prices.py", "genai-prices"),
    ("collector/agenttrail_collector/sessions/price_table.py", "genai_prices"),
    ("collector/agenttrail_collector/sessions/price_table.py", "genai-prices"),
]


def words_of(text):
    """Return the text as lower-case words between spaces, both as it is and with `camelCase` taken apart."""
    split = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)
    return [" " + " ".join(re.findall(r"[a-z]+", each.lower())) + " " for each in (text, split)]


def harness_names():
    names = [name for harness in all_harnesses() for name in (harness.name, harness.title, harness.command) if name]
    return {words_of(name)[0] for name in names}


def mentions(root):
    """Return `FILE:LINE` for each line of source that names a harness where it should not."""
    found, names = [], harness_names()
    letters = re.compile("|".join(name.split()[0] for name in names), re.IGNORECASE)
    for path in sorted(path for pattern in SOURCES for path in root.glob(pattern)):
        if (file := str(path.relative_to(root))).startswith(MAY_NAME_HARNESSES):
            continue
        text = path.read_text()
        for place, namesake in NAMESAKES:
            text = text.replace(namesake, "") if file == place else text
        for number, line in enumerate(text.splitlines(), 1):
            if letters.search(line) and any(name in words for words in words_of(line) for name in names):
                found.append(f"{file}:{number}")
    return found


def test_no_source_names_a_harness_outside_its_folder_and_the_demo():
    assert all(any(ROOT.glob(pattern)) for pattern in SOURCES)
    assert mentions(ROOT) == []


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("collector/agenttrail_collector/sessions/state.py", 'if event.harness == "codex":'),
        ("viewer/web/src/session/resume.ts", "const isClaudeCode = true;"),
        ("viewer/web/src/session/resume.ts", "const isPi = true;"),
        ("core/agenttrail/events.py", "PI_HOME = 1"),
        ("grafana/agenttrail_dashboards/boards.py", "# As OpenCode does."),
        ("shippers/agenttrail_shippers/hooks/spool.py", "AGENT_EVENTS = 1"),
        ("core/agenttrail/otlp/encoding.py", 'PROVIDERS = {"claude": "anthropic"} if name == "gemini" else {}'),
        ("core/agenttrail/events.py", 'PROVIDERS = {"claude": "anthropic"}'),
    ],
)
def test_a_name_in_the_wrong_place_is_found(tmp_path, file, line):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"nothing here\n{line}\n")

    assert mentions(tmp_path) == [f"{file}:2"]


def test_a_short_name_inside_another_word_is_not_a_mention(tmp_path):
    (tmp_path / "core/agenttrail").mkdir(parents=True)
    (tmp_path / "core/agenttrail/events.py").write_text("PyPI = api_pid.pipe(copies, pinnedPixels)\n")

    assert mentions(tmp_path) == []


@pytest.mark.parametrize(("place", "namesake"), NAMESAKES)
def test_each_namesake_is_still_in_the_source(place, namesake):
    assert namesake in (ROOT / place).read_text()


def test_reading_the_descriptors_imports_none_of_the_code_that_they_refer_to():
    script = "import sys, agenttrail_shippers.harnesses as h; h.all_harnesses(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert {name.removeprefix("agenttrail_shippers") for name in modules if name.startswith("agenttrail")} == {
        "",
        ".descriptor",
        ".harnesses",
        *(f".harnesses.{harness.key}" for harness in all_harnesses()),
    }
