"""Render the payload of the contact point in Alertmanager's template engine, which Grafana's extends.

`amtool` lacks what Grafana adds, so that is stood in for. `coll.Dict` and `data.ToJSON` are done here, each
`tmpl.Inline` becomes a template of its own, and Grafana's default title and message are replaced by their names.
"""

import json
import re
import subprocess

from support.stack.grafana import provisioned
from support.tools import tool

(CONTACT_POINT,) = provisioned("alerting/contact-points.yaml")["contactPoints"][0]["receivers"]
_FIELD = re.compile(r'\s*"(\w+)" (\(tmpl\.Inline `[^`]*` \.[^)]*\)|\(tmpl\.Exec "[\w.]+" \.\)|\S[^\n]*)')
_INLINE = re.compile(r"\(tmpl\.Inline `([^`]*)` \.([^)]*)\)")


def _amtool(folder, template, data):
    (folder / "payload.tmpl").write_text(f'{{{{ define "payload" }}}}{template}{{{{ end }}}}', encoding="utf-8")
    (folder / "data.json").write_text(json.dumps(data))
    arguments = [
        "--template.glob=payload.tmpl",
        "--template.data=data.json",
        '--template.text={{template "payload" .}}',
    ]
    done = subprocess.run([tool("amtool"), "template", "render", *arguments], cwd=folder, capture_output=True, env={})
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def _value(folder, expression, data):
    if inline := _INLINE.fullmatch(expression):
        text, filters = _amtool(folder, inline[1], data), inline[2]
        return _amtool(folder, f"{{{{ .Status {filters} }}}}", {"status": text}) if filters else text
    if expression.startswith("(tmpl.Exec"):
        return expression.split('"')[1]
    if expression == "(index .Alerts 0).OrgID":
        return 1
    if expression.startswith("."):
        return data[expression[1].lower() + expression[2:]]
    return json.loads(expression)


def payload(folder, status, alerts):
    """Return the body that Grafana would post for these alerts, each of which has labels and annotations."""
    template = CONTACT_POINT["settings"]["payload"]["template"]
    assert "$" not in template  # Provisioning would take it for an environment variable.
    fields = re.fullmatch(r"\{\{ coll\.Dict(.*?)\s*\| data\.ToJSON \}\}", template, re.DOTALL)[1]
    assert _FIELD.sub("", fields) == ""
    data = {
        "receiver": "agenttrail",
        "status": status,
        "alerts": [{"status": status, **each} for each in alerts],
        "groupLabels": {},
        "commonLabels": alerts[0]["labels"],
        "commonAnnotations": alerts[0]["annotations"],
        "externalURL": "https://grafana.example.com/",
        "groupKey": "{}:{}",
        "truncatedAlerts": 0,
    }
    return {name: _value(folder, expression, data) for name, expression in _FIELD.findall(fields)}
