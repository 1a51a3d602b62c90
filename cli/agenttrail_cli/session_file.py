"""`export`: write one session to a file."""

import os
from pathlib import Path

from agenttrail.cleaning import repair
from agenttrail.errors import AgenttrailError
from agenttrail.settings import Settings
from agenttrail_cli.drafts import replacing
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import note
from agenttrail_collector.queries.sessions import reading
from agenttrail_viewer.session_file.forms import RENDERERS
from agenttrail_viewer.session_file.reading import read_document


def export(settings: Settings, session: str, output: Path) -> None:
    if not (render := RENDERERS.get(output.suffix.lower())):
        raise AgenttrailError(f"Cannot tell what to write to {output}: end its name with .md for Markdown, or .html.")
    real = Path(os.path.realpath(output))
    if not os.path.isdir(real.parent) or (os.path.exists(real) and not os.path.isfile(real)):
        raise AgenttrailError(f"Cannot write {output}: give --output a file's name in a folder that exists.")
    if not session:
        raise AgenttrailError("Name a session. `agenttrail sessions` lists them.")
    with reading(store_path(settings)) as queries:
        document = read_document(queries, repair(session))
    try:
        with replacing(real) as draft:
            draft.writelines(piece.encode() for piece in render(document))
    except OSError as error:
        raise AgenttrailError(f"Cannot write {output}: {error.strerror}.") from error
    print(f"Wrote {output}: {document.title}")
    note("Masking finds only the secrets that it recognises, so read the file before you hand it on.")
