"""The routes of the control channel: one for bridges, and the others for pages."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect

from agenttrail.control.messages import BRIDGE_PATH, MAX_MESSAGE_BYTES, Offer, Outcome, SignedAction, read_action
from agenttrail.devices.registry import Devices
from agenttrail.errors import AgenttrailError
from agenttrail_collector.control.switchboard import Switchboard

_GAP_S = 0.05  # Between two messages to a page, however often the offers change.


@dataclass(frozen=True)
class Offers:
    """The runs whose bridges are connected. The WebSocket `/api/control/live` sends this too."""

    runs: list[Offer]


@dataclass(frozen=True)
class Ticket:
    ticket: str


def _check(devices: Devices, run: str, signed: SignedAction) -> None:
    """The bridge checks all this too. But a remote one hears of no revocation, so here is where that holds at once."""
    if not (device := devices.find(signed.device)):
        raise HTTPException(403, "This device is not paired, or has been revoked. Run `agenttrail pair`.")
    if not device.verifies(signed.signed_bytes(), signed.signature):
        raise HTTPException(403, "That is not this device's signature.")
    try:
        action = read_action(signed)
    except AgenttrailError as error:
        raise HTTPException(422, str(error)) from None
    if action.run != run:
        raise HTTPException(403, "That was signed for another run.")
    if len(msgspec.json.encode(signed)) > MAX_MESSAGE_BYTES // 2:
        raise HTTPException(422, "That is too long for a reply.")


async def _send_offers(socket: WebSocket, board: Switchboard) -> None:
    with board.watching() as changed:
        closed, sent = asyncio.ensure_future(socket.receive()), None
        closed.add_done_callback(lambda _: changed.set())
        try:
            while not closed.done():
                changed.clear()
                if (offers := Offers(board.offers())) != sent:
                    await socket.send_text(msgspec.json.encode(sent := offers).decode())
                    await asyncio.sleep(_GAP_S)
                await changed.wait()
        finally:
            closed.cancel()


def control_routes(devices: Devices) -> APIRouter:
    router, board = APIRouter(tags=["control"]), Switchboard()

    @router.websocket(BRIDGE_PATH)
    async def bridge(socket: WebSocket) -> None:
        await socket.accept()
        await board.serve_bridge(socket)

    @router.get("/api/control")
    async def offers() -> Offers:
        """What each run under `--control` takes at this moment."""
        return Offers(board.offers())

    @router.websocket("/api/control/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await _send_offers(socket, board)

    @router.get("/api/control/{run}/ticket")
    async def ticket(run: str) -> Ticket:
        """A reading of the bridge's own clock, which an action must include. Alone it allows nothing."""
        return Ticket(await board.ticket(run))

    @router.post("/api/control/{run}")
    async def act(run: str, signed: SignedAction) -> Outcome:
        """Hand the run an answer, a reply or an interrupt that a paired device signed, and return its report."""
        await asyncio.to_thread(_check, devices, run, signed)
        return await board.relay(run, signed)

    return router
