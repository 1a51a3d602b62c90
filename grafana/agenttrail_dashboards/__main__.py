"""Write the generated files under the folder that is named."""

import json
import sys
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from agenttrail_dashboards import alerts, boards


def _without_menu_placement(part: dict[str, object]) -> dict[str, object]:
    """The SDK always places links and annotation switches in a menu. Undo that, so that they show above the panels."""
    return {key: value for key, value in part.items() if (key, value) != ("placement", "inControlsMenu")}


def _json(board: object) -> str:
    plain = json.loads(JSONEncoder().encode(board), object_hook=_without_menu_placement)
    return json.dumps(plain, sort_keys=True, indent=2, ensure_ascii=False) + "\n"


def generated() -> dict[str, str]:
    files = {f"dashboards/{name}.json": _json(board) for name, board in boards.build().items()}
    rules = yaml.safe_dump(alerts.build(), sort_keys=False, width=120)
    return files | {"provisioning/alerting/rules.yaml": f"# Written by `make dashboards` from alerts.py.\n{rules}"}


if __name__ == "__main__":
    for name, text in generated().items():
        path = Path(sys.argv[1], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
