"""What ACP's content blocks and tool calls hold."""

from collections.abc import Mapping

from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, headline
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, items, mapping, mappings, text


def block_text(block: Record) -> str:
    """Return a block's text. An attachment leaves its address or its type in brackets."""
    if block.get("type") == "text":
        return text(block.get("text"))
    return f"[{text(block.get('uri') or mapping(block.get('resource')).get('uri') or block.get('type'))}]"


def call_input(call: Mapping[str, object]) -> tuple[str, str]:
    """Return one line that says what a call does, and its whole input."""
    arguments = mapping(call.get("rawInput"))
    command = " ".join(map(text, items(arguments.get("command"))))
    return command or headline(arguments) or text(call.get("title")), arguments_text(arguments)


def call_output(call: Mapping[str, object]) -> str:
    raw = mapping(call.get("rawOutput"))
    blocks = [mapping(each.get("content")) for each in mappings(call.get("content")) if each.get("type") == "content"]
    return "\n".join(map(block_text, blocks)) or text(call.get("rawOutput") or "") or arguments_text(raw)


def edits(call: Mapping[str, object]) -> list[Edit]:
    """Agents give either a file's whole contents, or only the texts that were replaced."""
    found = []
    for each in mappings(call.get("content")):
        path, old, new = text(each.get("path")), text(each.get("oldText")), text(each.get("newText"))
        is_whole = not old or (old.endswith("\n") and new.endswith("\n"))
        edit = diffs.rewritten(path, old or None, new) if is_whole else diffs.replaced(path, [(old, new)])
        if each.get("type") == "diff" and edit:
            found.append(edit)
    return found


def settings_in(result: Record) -> Record:
    """Return the model and the mode that a session's description or an update names."""
    chosen = {text(each.get("category") or each.get("id")): each for each in mappings(result.get("configOptions"))}
    found = {
        "model": mapping(chosen.get("model")).get("currentValue")
        or mapping(result.get("models")).get("currentModelId")
        or result.get("modelId"),
        "mode": mapping(chosen.get("mode")).get("currentValue")
        or mapping(result.get("modes") or result).get("currentModeId")
        or result.get("modeId"),
        "title": result.get("title"),
    }
    return {name: value for name, value in found.items() if text(value)}
