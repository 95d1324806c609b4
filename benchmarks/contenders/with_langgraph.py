"""Turns of a reply and a result under LangGraph's Postgres saver. The results come on stdin."""

import json
import sys

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, MessagesState, StateGraph

results = json.load(sys.stdin)


def ask(state):
    n = len(state["messages"]) // 2
    calls = [{"name": "post", "args": {"cents": n}, "id": f"call_{n}"}] * (n < len(results))
    return {"messages": [AIMessage("" if calls else "Done.", tool_calls=calls)]}


def invoke(state):
    (call,) = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(results[call["args"]["cents"]], tool_call_id=call["id"])]}


graph = StateGraph(MessagesState).add_node(ask).add_node(invoke)
graph.add_edge(START, "ask").add_edge("invoke", "ask")
graph.add_conditional_edges("ask", lambda s: "invoke" if s["messages"][-1].tool_calls else END)
with PostgresSaver.from_conn_string(sys.argv[1]) as saver:
    saver.setup()
    config = {"configurable": {"thread_id": sys.argv[2]}, "recursion_limit": 10**6}
    graph.compile(saver).invoke({"messages": [("user", "Post.")]}, config, durability="sync")
