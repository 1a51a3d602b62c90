"""Tell a browser whether its key is still paired."""

from fastapi import APIRouter
from typing_extensions import TypedDict

from agenttrail.devices.registry import Devices


class DeviceStatus(TypedDict):
    name: str | None


def device_routes(devices: Devices) -> APIRouter:
    router = APIRouter()

    @router.get("/api/devices/{id}", tags=["read"])
    def device(id: str) -> DeviceStatus:
        """The name of the device with this id, or null if it is not paired."""
        found = devices.find(id)
        return {"name": found.name if found else None}

    return router
