"""Print the OpenAPI description that a collector serves, without starting one."""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from agenttrail.settings import Settings
from agenttrail_cli.wiring.application import create_described_api
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.store.writer import Store

with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
    print(json.dumps(create_described_api(receiver_for(store), Settings(home=Path(folder))).openapi()))
