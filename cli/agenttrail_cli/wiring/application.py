"""Put the viewer's routes and pages into the collector's HTTP application."""

from collections.abc import Sequence

from fastapi import APIRouter, FastAPI
from starlette.types import ASGIApp

from agenttrail.devices.registry import Devices
from agenttrail.settings import Settings
from agenttrail_cli.wiring.forgetting import Forgetter
from agenttrail_collector.auth.access import Access
from agenttrail_collector.auth.device_sign_in import DeviceSignIn
from agenttrail_collector.auth.sign_in import SignIn
from agenttrail_collector.control.routes import control_routes
from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.server.app import create_api, guarded
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_viewer.description import complete_description
from agenttrail_viewer.forgetting import forgetting_routes
from agenttrail_viewer.live.shared_answers import SharedAnswers
from agenttrail_viewer.pages import pages_app
from agenttrail_viewer.routes.application import viewer_routes
from agenttrail_viewer.routes.devices import device_routes
from agenttrail_viewer.routes.harnesses import HarnessRow


def _harness_rows() -> list[HarnessRow]:
    return [
        HarnessRow(
            name=harness.name,
            title=harness.title,
            command=harness.command,
            is_example=harness.is_example,
            resume=harness.resume or None,
            tool_families={str(family): pattern for family, pattern in harness.tool_families.items()},
            question_tools=harness.question_tools or None,
        )
        for harness in all_harnesses()
        if harness.command
    ]


def create_described_api(receiver: Receiver, settings: Settings, extra: Sequence[APIRouter] = ()) -> FastAPI:
    routes = viewer_routes(receiver.store, receiver.pace, settings.grafana_url, _harness_rows())
    routes += [device_routes(devices := Devices(settings.home)), control_routes(devices)]
    api = create_api(receiver, [*routes, forgetting_routes(Forgetter(receiver.store)), *extra])
    complete_description(api)
    return api


def create_app(receiver: Receiver, access: Access, settings: Settings, extra: Sequence[APIRouter] = ()) -> ASGIApp:
    api = create_described_api(receiver, settings, extra)
    api.add_middleware(SharedAnswers, receiver.pace)
    devices = DeviceSignIn(access, settings.home)
    return guarded(api, receiver, pages_app(SignIn(access, settings.home), devices), access, devices)
