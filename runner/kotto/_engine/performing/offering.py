"""The effects of choosing a request's tools, and of kotto's own `find_tools` and `read_result`."""

from typing import Any

from kotto._conversation.messages import Call
from kotto._engine.agents.gates import Gates
from kotto._engine.agents.models import Candidate
from kotto._engine.performing.context import RunContext
from kotto._loop import events as ev
from kotto._loop import found, pages
from kotto._loop.state import tools_note
from kotto._loop.steps import ChooseTools
from kotto._render import wording


async def choose_tools(run: RunContext, step: ChooseTools) -> ev.ToolsOffered:
    """Return the next request's offer. It is left out of the event if it has not changed."""
    agent, state = run.agent, run.state
    question = found.question_in(state.messages) if step.suggests else ""
    suggested = await agent.tools.search(question, agent.run_code) if question else ()
    offer = await agent.tools.choose([*state.messages, *tools_note(suggested)], agent.run_code)
    if offer == state.offer:
        return ev.ToolsOffered(suggested=suggested, **run.ids)
    first: Candidate = agent.models.first_usable()
    size = first.writer_for(agent.tools.prompt_spec(offer)).fixed_size
    return ev.ToolsOffered(offer, agent.rules(agent.tools.names(offer)), size, suggested, **run.ids)


async def load_unfound(run: RunContext, name: str) -> ev.ToolsOffered | None:
    """Return the event that lets the model call a searchable tool which it has not searched for."""
    agent = run.agent
    tool = agent.tools.get(name) if agent.tools.catalogs else None
    if not tool or name in agent.bound.tools or agent.tools.is_own(name):
        return None
    if await Gates(agent.run_code).choices(tool.declaration, tool.owner) is None:
        return None
    return ev.ToolsOffered(tools=run.state.setup.tools | agent.rules([name]), **run.ids)


async def answer_own(
    run: RunContext, call: Call, values: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Return the result of one of kotto's own tools, and the other fields of its event."""
    agent, state = run.agent, run.state
    if call.name != agent.tools.reader.name:
        names = await agent.tools.search(values["query"], agent.run_code)
        return wording.found(names, call.name), {"tools": names, "ours": True}
    kept = {each.call_id: each.kept for each in state.history() if each.kept}
    id, offset = values["id"], values.get("offset", 0)
    if id not in kept or offset >= len(kept[id]):
        told = wording.past_the_end(len(kept[id])) if id in kept else wording.not_kept(list(kept))
        return told, {"failed": True, "ours": True}
    return pages.read(kept[id], id, agent.paging, offset, values.get("containing")), {}
