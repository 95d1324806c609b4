"""The HTTP routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.sse import EventSourceResponse

import kotto
from helpdesk.desk import Desk
from helpdesk.store import Message, Order, Session
from kotto import events


@dataclass
class Approval:
    call: str
    message: Message
    order: Order


def progress(event: events.Event) -> dict[str, str] | None:
    """Return what a browser may see of an event. Arguments and results stay on the server."""
    match event:
        case events.Text(text):
            return {"type": "text", "text": text}
        case events.Retry():
            return {"type": "retry"}
        case events.CallStarted(call):
            return {"type": "started", "id": call.id, "name": call.name}
        case events.CallFinished(call, failed=failed):
            return {"type": "finished", "id": call.id, "outcome": "failed" if failed else "done"}
    return None


def create_app(desk: Desk) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        recovery = asyncio.create_task(desk.recover())
        yield
        await recovery

    async def signed_in(x_user: Annotated[str, Header()] = "") -> AsyncIterator[Session]:
        """Trust the header `X-User`. Put your own sign-in here."""
        try:
            with desk.store.session(x_user) as session:
                yield session
        except PermissionError as error:
            raise HTTPException(401, str(error)) from None

    User = Annotated[Session, Depends(signed_in)]

    async def admin(session: User) -> None:
        if not session.admin:
            raise HTTPException(403, "Only an admin may do that.")

    app = FastAPI(title="Help desk", lifespan=lifespan)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        """Name the fault. FastAPI's own handler repeats the input, and fails on broken Unicode."""
        fault = error.errors()[0]
        return JSONResponse({"detail": f"{fault['loc'][-1]}: {fault['msg']}"}, 422)

    @app.get("/", response_class=HTMLResponse)
    async def page() -> str:
        return files("helpdesk").joinpath("page.html").read_text("utf-8")

    @app.get("/orders")
    async def orders(session: User) -> list[Order]:
        return list(session.orders().values())

    @app.get("/messages")
    async def messages(session: User) -> list[Message]:
        return session.messages()

    @app.post("/messages", response_class=EventSourceResponse)
    async def send(
        session: User, text: Annotated[str, Body(embed=True, min_length=1, max_length=2000)]
    ) -> AsyncIterator[dict[str, str]]:
        message = session.add_message(text)
        async with kotto.watch(desk.answer(session, message)) as run:
            async for event in run:
                if shown := progress(event):
                    yield shown
        yield {"type": "end", "status": message.status, "answer": message.answer}

    @app.get("/approvals", dependencies=[Depends(admin)])
    async def approvals() -> list[Approval]:
        waiting = []
        for run in desk.journal.runs():
            for call in run.calls:
                message = desk.store.message(run.id)
                with desk.store.session(message.user) as customer:
                    order = customer.orders()[call.arguments["order"]]
                waiting.append(Approval(call.id, message, order))
        return waiting

    @app.post("/approvals", dependencies=[Depends(admin)], status_code=204)
    async def decide(
        run: Annotated[str, Body()], call: Annotated[str, Body()], approve: Annotated[bool, Body()]
    ) -> None:
        decision = approve or kotto.Feedback("A manager declined this refund. Do not ask again.")
        try:
            await asyncio.to_thread(desk.journal.decide, run, call, decision)
        except (kotto.UsageError, kotto.RunBusyError):
            raise HTTPException(409, "That refund is not waiting for a decision.") from None
        await desk.resume(run)

    return app
