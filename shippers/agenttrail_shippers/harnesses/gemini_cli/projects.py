"""Find the folder of an older chat, which keeps only the SHA-256 of its path."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath

from agenttrail_shippers.documents import Documents
from agenttrail_shippers.values import mapping, mappings, nested, text

_LONGEST_PATH = 1000


def _known_paths(home: Path, messages: list[object]) -> Iterator[str]:
    yield from mapping(nested(Documents().read(home / "projects.json"), ["projects"]))
    yield from mapping(Documents().read(home / "trustedFolders.json"))
    for message in mappings(messages):
        for call in mappings(message.get("toolCalls")):
            yield from map(text, mapping(call.get("args")).values())
            yield text(mapping(call.get("resultDisplay")).get("filePath"))


def project_of(project_hash: str, home: Path, messages: list[object]) -> str:
    """Try the folders that Gemini CLI knows, the paths that the chat's calls name, and the folders above them."""
    for path in _known_paths(home, messages):
        if path.startswith("/") and len(path) < _LONGEST_PATH:
            for folder in (path, *map(str, PurePosixPath(path).parents)):
                if sha256(folder.encode(errors="replace")).hexdigest() == project_hash:
                    return folder
    return ""
