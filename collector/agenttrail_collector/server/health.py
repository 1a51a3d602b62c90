"""`/healthz`, which needs no credential: it says that the collector is up, and proves which one it is."""

from typing import Annotated

from fastapi import APIRouter, Query

from agenttrail.sending.own_collector import proof


def health_routes(secret: str) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def health(challenge: Annotated[str, Query(pattern="^[0-9a-f]{0,64}$")] = "") -> dict[str, str]:
        """With a `challenge`, the answer has a `proof` that only a reader of the data folder can check."""
        return {"status": "ok"} | ({"proof": proof(secret, challenge)} if challenge else {})

    return router
