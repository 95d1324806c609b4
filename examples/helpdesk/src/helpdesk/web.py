"""The HTTP routes. The chat's are kotto's."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi.responses import HTMLResponse

import kotto
from helpdesk.desk import Approval, Desk
from helpdesk.store import ADMINS, USERS, Account, Order

RECOVER_EVERY = 10  # Seconds.


def signed_in(x_user: Annotated[str | None, Header()] = None) -> str:
    """Trust the header `X-User`. Put your own sign-in here."""
    if x_user is None or x_user not in USERS:
        raise HTTPException(401, "There is no such user.")
    return x_user


def admin(user: Annotated[str, Depends(signed_in)]) -> None:
    if user not in ADMINS:
        raise HTTPException(403, "Only an admin may do that.")


def create_app(desk: Desk) -> FastAPI:
    def session(request: kotto.Request) -> kotto.ui.Session | kotto.Response:
        try:
            return desk.session(signed_in(request.header("x-user")))
        except HTTPException as refusal:
            return kotto.Response(refusal.detail, refusal.status_code)

    chat = kotto.ui.app(session, desk.journal, max_chars=2000, max_bytes=20_000)

    async def go_on() -> None:
        """Carry out decisions, and finish what a worker left when it died."""
        try:
            for user, thread in await asyncio.to_thread(desk.unfinished):
                await chat.resume(await asyncio.to_thread(desk.session, user), thread)
        except kotto.JournalError as error:
            logging.getLogger("helpdesk").warning("%s", error)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async def recover() -> None:
            while True:
                await go_on()
                await asyncio.sleep(RECOVER_EVERY)

        recovery = asyncio.create_task(recover())
        yield
        recovery.cancel()

    app = FastAPI(title="Help desk", lifespan=lifespan)
    app.mount("/chat", chat)

    @app.get("/", response_class=HTMLResponse)
    def page() -> str:
        return files("helpdesk").joinpath("page.html").read_text("utf-8")

    @app.get("/orders")
    def orders(user: Annotated[str, Depends(signed_in)]) -> list[Order]:
        return list(Account(desk.db, user).orders().values())

    @app.get("/approvals", dependencies=[Depends(admin)])
    def approvals() -> list[Approval]:
        return desk.approvals()

    @app.post("/approvals/{order}", dependencies=[Depends(admin)], status_code=204)
    async def decide(order: int, approve: Annotated[bool, Body(embed=True)]) -> None:
        try:
            was_waiting = await asyncio.to_thread(desk.decide, order, approve)
        except (kotto.UsageError, kotto.RunBusyError):  # Another manager was quicker.
            was_waiting = False
        if not was_waiting:
            raise HTTPException(409, "That refund is not waiting for a decision.")
        await go_on()

    return app
