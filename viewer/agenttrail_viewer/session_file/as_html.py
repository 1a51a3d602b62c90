"""Write a document as one HTML page that has no script and makes no request."""

from collections.abc import Iterator, Sequence
from html import escape

from agenttrail_viewer import STATIC
from agenttrail_viewer.report import source_hash
from agenttrail_viewer.session_file import prose
from agenttrail_viewer.session_file.document import Block, Document, Entry, Fact, Section
from agenttrail_viewer.session_file.wording import clocks, counted

_MOST_LINES_UNFOLDED = {"diff": 40}
_USUAL_LINES_UNFOLDED = 8
_CHARACTERS_A_LINE = 100
_ENTRIES_A_RUN = 200  # A browser lays out only the runs that are near the window.
_DIFF_TAGS = {"+": "ins", "-": "del", "@": "i"}


def _diff_line(line: str) -> str:
    tag = _DIFF_TAGS.get(line[:1])
    return f"<{tag}>{escape(line)}\n</{tag}>" if tag else f"{escape(line)}\n"


def _content(block: Block) -> str:
    if block.form == "markdown":
        return f'<div class="prose">{prose.as_html(block.text)}</div>'
    if block.form == "words":
        return f'<div class="words">{escape(block.text)}</div>'
    lines = "".join(map(_diff_line, block.text.split("\n"))) if block.form == "diff" else escape(block.text)
    return f"<pre>\n{lines}</pre>"


def _block(block: Block, entry: Entry) -> str:
    lines, most = block.text.count("\n") + 1, _MOST_LINES_UNFOLDED.get(block.form, _USUAL_LINES_UNFOLDED)
    if block.name and (lines > most or len(block.text) > most * _CHARACTERS_A_LINE):
        size = counted(lines, "line") if lines > most else counted(len(block.text), "character")
        return f"<details><summary>{escape(block.name)} · {size}</summary>{_content(block)}</details>"
    if block.is_aside:
        return f"<details><summary>{escape(block.name)}</summary>{_content(block)}</details>"
    caption = "" if block.name in ("", entry.label) else f'<p class="caption">{escape(block.name)}</p>'
    return caption + _content(block)


def _link(section: Section) -> str:
    return f'<a href="#{section.anchor}">{section.name}</a>'


def _entry(entry: Entry, clock: str) -> str:
    parts = (
        f"<b>{escape(entry.label)}</b>",
        entry.gist and f"<code>{escape(entry.gist)}</code>",
        entry.trouble and f'<span class="badge error">{entry.trouble}</span>',
        entry.remarks and f"<span>{escape(' · '.join(entry.remarks))}</span>",
        *map(_link, entry.leads_to),
    )
    head = " ".join(part for part in parts if isinstance(part, str) and part)
    time = clock and f'<time datetime="{entry.ts}">{clock}</time>'
    blocks = "".join(_block(block, entry) for block in entry.blocks)
    classes = entry.role + (" troubled" if entry.trouble else "")
    return f'<article class="{classes}"><header><p>{head}</p>{time}</header>{blocks}</article>\n'


def _facts(facts: Sequence[Fact]) -> str:
    pairs = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in facts)
    return pairs and f"<dl>{pairs}</dl>\n"


def _section(section: Section) -> Iterator[str]:
    heading = ": ".join(filter(None, (section.name, escape(section.title))))
    yield f'<section id="{section.anchor}"><h2>{heading}</h2>\n{_facts(section.facts)}'
    yield section.note and f'<p class="muted">{section.note}</p>\n'
    timed = list(zip(section.entries, clocks(entry.ts for entry in section.entries), strict=True))
    for start in range(0, len(timed), _ENTRIES_A_RUN):
        entries = "".join(_entry(entry, clock) for entry, clock in timed[start : start + _ENTRIES_A_RUN])
        yield f'<div class="run">\n{entries}</div>'
    yield "</section>\n"


def render(document: Document) -> Iterator[str]:
    style = (STATIC / "session-file.css").read_text(encoding="utf-8")
    policy = f"default-src 'none'; style-src {source_hash(style)}; base-uri 'none'; form-action 'none'"
    yield f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(document.title)}</title>
<style>{style}</style>
<main>
<h1 dir="auto">{escape(document.title)}</h1>
{_facts(document.facts)}<nav>{" ".join(map(_link, document.sections))}</nav>
"""
    for section in document.sections:
        yield from _section(section)
    yield f"<footer>{document.footer}</footer>\n</main>\n</html>\n"
