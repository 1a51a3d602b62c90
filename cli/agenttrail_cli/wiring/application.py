"""Put the viewer's routes and pages into the collector's HTTP application."""

from collections.abc import Sequence

from fastapi import APIRouter, FastAPI
from starlette.types import ASGIApp

from agenttrail.settings import Settings
from agenttrail_collector.auth.access import Access
from agenttrail_collector.auth.sign_in import SignIn
from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.server.app import create_api, guarded
from agenttrail_viewer.description import complete_description
from agenttrail_viewer.pages import pages_app
from agenttrail_viewer.routes import viewer_routes


def create_described_api(receiver: Receiver, settings: Settings, extra: Sequence[APIRouter] = ()) -> FastAPI:
    api = create_api(receiver, [*viewer_routes(receiver.store, receiver.pace, settings.grafana_url), *extra])
    complete_description(api)
    return api


def create_app(receiver: Receiver, access: Access, settings: Settings, extra: Sequence[APIRouter] = ()) -> ASGIApp:
    return guarded(create_described_api(receiver, settings, extra), pages_app(SignIn(access, settings.home)), access)
