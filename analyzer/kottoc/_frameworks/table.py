"""All that differs between the frameworks.

tests/frameworks and benchmarks/libraries.py hold it to the real libraries.
"""

from dataclasses import replace

from kotto._manifest.nodes import STR, Field
from kottoc._frameworks import descriptions
from kottoc._frameworks.row import Framework, Role

_MCP_OPTIONS = ("name", "title", "description", "annotations")
_MCP_SPELLINGS = {
    "name": ("name_or_fn",),
    "hidden": ("exclude_args", "context_kwarg"),
    "schema": ("inputSchema", "input_schema", "parameters"),
    "output": ("outputSchema", "output_schema"),
    "uri": ("uriTemplate", "uri_template"),
    "mime_type": ("mimeType",),
    "read_only": ("readOnlyHint", "read_only_hint"),
    "idempotent": ("idempotentHint", "idempotent_hint"),
    "destructive": ("destructiveHint", "destructive_hint"),
    "open_world": ("openWorldHint", "open_world_hint"),
}
_UNSTRUCTURED = (
    *("CallToolResult", "ToolResult", "Image", "Audio", "File"),
    *("TextContent", "ImageContent", "EmbeddedResource", "ContentBlock"),
)
_RESOURCES = ("Resource", "ResourceTemplate", "TextResource", "FileResource", "FunctionResource")
_MCP_ROLES: dict[str, Role] = {
    **dict.fromkeys(("prompt", "add_prompt", "Prompt", "Prompt.from_function"), "prompt"),
    **dict.fromkeys(("resource", "Resource.from_function", *_RESOURCES), "resource"),
}
_MCP_OFFERS = {
    **dict.fromkeys(("Prompt", *_RESOURCES), ()),
    "Prompt.from_function": ("fn", "name"),
    "Resource.from_function": ("fn", "uri", "name"),
}

MCP = Framework(
    "mcp",
    ("mcp", "mcp_types"),
    descriptions.as_written,
    ("field",),
    title="the MCP SDK",
    spellings=_MCP_SPELLINGS,
    servers=("FastMCP", "MCPServer"),
    signs=("mcp.server",),  # FastMCP's users import `mcp.types` too.
    methods={
        "tool": _MCP_OPTIONS,
        "add_tool": ("fn", *_MCP_OPTIONS),
        "prompt": _MCP_OPTIONS[:3],
        "resource": ("uri",),
    },
    makers={
        "Tool.from_function": ("fn", *_MCP_OPTIONS[:3]),
        "Tool": (),
        "Tool.model_validate": ("spec",),
        **_MCP_OFFERS,
    },
    decorators=("tool", "prompt", "resource"),
    roles=_MCP_ROLES,
    lists={"ListToolsResult": ()},
    takes_functions=False,
    listing="list_tools",
    schema_keys=("inputSchema",),
    unread=("Tool.model_validate_json",),
    agents={
        "FastMCP": ("name", "instructions"),
        "MCPServer": ("name", "title", "description", "instructions"),
        "Server": ("name", "version", "instructions"),
    },
    serves=True,
    unstructured=_UNSTRUCTURED,
    injected=("Context", "RequestContext", "Resolve"),
    variadics="plain",
    untyped_is_text=True,
)
FASTMCP = Framework(
    "fastmcp",
    ("fastmcp",),
    descriptions.for_fastmcp,
    ("field", "annotated", "docstring"),
    title="FastMCP",
    spellings=_MCP_SPELLINGS,
    servers=("FastMCP", "FastMCPApp", "LocalProvider"),
    signs=("fastmcp",),
    methods={
        **dict.fromkeys(("tool", "prompt"), ("name",)),
        **dict.fromkeys(("add_tool", "add_prompt"), ("fn",)),
        "resource": ("uri",),
    },
    makers={
        **dict.fromkeys(("tool", "mcp_tool", "prompt"), ("name",)),
        **dict.fromkeys(("Tool.from_function", "FunctionTool.from_function"), ("fn", "name")),
        **dict.fromkeys(("Tool", "FunctionTool"), ()),
        "resource": ("uri",),
        **_MCP_OFFERS,
    },
    decorators=("tool", "mcp_tool", "prompt", "resource"),
    roles=_MCP_ROLES,
    unread=(
        *("FastMCP.from_openapi", "FastMCP.from_fastapi", "OpenAPIProvider"),
        *("Tool.from_tool", "TransformedTool.from_tool"),
    ),
    agents={"FastMCP": ("name", "instructions")},
    serves=True,
    unstructured=_UNSTRUCTURED,
    injected=(
        *("Context", "Depends", "Progress", "TokenClaim", "CurrentContext", "CurrentFastMCP"),
        *("CurrentRequest", "CurrentHeaders", "CurrentAccessToken", "CurrentDocket"),
        *("CurrentWorker", "Shared", "CallArgument", "UserSession"),
    ),
    inlines_types=True,
)
PYDANTIC_AI = Framework(
    "pydantic-ai",
    ("pydantic_ai",),
    descriptions.for_pydantic_ai,
    ("field", "docstring"),
    spellings={
        "schema": ("json_schema", "parameters_json_schema"),
        "approval": ("requires_approval",),
        "style": ("docstring_format",),
        "output": ("output_type", "result_type", "type_", "outputs"),
    },
    servers=("Agent", "FunctionToolset", "Capability"),
    signs=("pydantic_ai",),
    methods={
        **dict.fromkeys(("tool", "tool_plain", "add_tool"), ("fn",)),
        **dict.fromkeys(("system_prompt", "instructions"), ("fn",)),
        "add_function": ("fn", "takes_ctx", "name"),
        "override": (),
    },
    own_methods=("tool_plain",),
    makers={
        "Tool": ("fn",),
        "Tool.from_schema": ("fn", "name", "description", "schema"),
        "ToolDefinition": (),
    },
    decorators=("tool", "tool_plain", "system_prompt", "instructions"),
    roles={"system_prompt": "instructions", "instructions": "instructions"},
    lists={"Capability": (), "override": (), "FunctionToolset": ("tools",)},
    unread=("AbstractToolset",),
    agents={"Agent": ("model",)},
    prose=("system_prompt", "instructions"),
    more_tools=("toolsets", "mcp_servers", "builtin_tools", "capabilities"),
    wrappers=dict.fromkeys(("ToolOutput", "NativeOutput", "PromptedOutput"), ("output",)),
    injected=("RunContext",),
    context_first=True,
    context_forms={"tool": True, "tool_plain": False},
    variadics="collected",
    unwraps_one_model=True,
    model_describes=True,
    attribute_docstrings=True,
    lax_defaults=True,
)
OPENAI_AGENTS = Framework(
    "openai-agents",
    ("agents",),
    descriptions.for_openai_agents,
    ("docstring", "annotated", "field"),
    spellings={
        "name": ("name_override", "tool_name", "tool_name_override"),
        "description": (
            *("description_override", "tool_description"),
            *("handoff_description", "tool_description_override"),
        ),
        "schema": ("params_json_schema", "parameters"),
        "approval": ("needs_approval",),
        "style": ("docstring_style",),
        "output": ("output_type",),
        "strict_mode": ("strict_json_schema",),
    },
    servers=("Agent",),
    signs=("agents",),
    methods={"as_tool": ("name", "description")},
    makers={
        **dict.fromkeys(("function_tool", "tool"), ("fn",)),
        "FunctionTool": ("name", "description", "schema"),
    },
    decorators=("function_tool", "tool"),
    takes_functions=False,
    single_inputs={"as_tool": Field("input", STR)},
    agents=dict.fromkeys(
        ("Agent", "RealtimeAgent", "SandboxAgent"), ("name", "description", "tools")
    ),
    more_tools=("mcp_servers", "capabilities"),
    handoff=descriptions.openai_handoff,
    wrappers={
        **dict.fromkeys(("handoff", "realtime_handoff"), ("agent",)),
        "AgentOutputSchema": ("output",),
    },
    injected=("RunContextWrapper", "ToolContext"),
    context_first=True,
    variadics="collected",
    strict=True,
    inlines_types=True,
)
LANGCHAIN = Framework(
    "langchain",
    ("langchain", "langchain_core", "langchain_classic", "langgraph", "deepagents"),
    descriptions.for_langchain,
    ("docstring", "annotated", "field"),
    title="LangChain",
    spellings={
        "name": ("name_or_callable",),
        "schema": ("args_schema",),
        "instructions": ("system_prompt", "prompt", "state_modifier"),
        "output": ("response_format",),
        "handoffs": ("subagents",),
        "text": ("content", "template", "messages"),
    },
    signs=("langchain", "langchain_core", "langgraph"),
    methods={"bind_tools": (), "with_structured_output": (), "as_tool": ()},
    own_methods=("bind_tools", "with_structured_output"),
    makers={
        "tool": ("name", "fn"),
        "create_retriever_tool": ("retriever", "name", "description"),
        "StructuredTool": (),
        "StructuredTool.from_function": ("fn", "coroutine", "name", "description"),
        "Tool": ("name", "fn", "description"),
        "Tool.from_function": ("fn", "name", "description"),
    },
    lists={"ToolNode": ("tools",)},
    single_inputs={
        **dict.fromkeys(("Tool", "Tool.from_function"), Field("__arg1", STR)),
        "create_retriever_tool": Field("query", STR, "query to look up in retriever"),
    },
    unread=("as_tool",),
    bases=("BaseTool",),
    runs=("_run", "_arun"),
    agents=dict.fromkeys(
        (
            *("create_agent", "create_react_agent", "create_deep_agent"),
            *("create_tool_calling_agent", "create_openai_tools_agent"),
        ),
        ("model", "tools", "instructions"),
    ),
    requests={"bind_tools": ("tools",), "with_structured_output": ("output",)},
    more_tools=("middleware",),
    wrappers={
        **dict.fromkeys(("ToolStrategy", "ProviderStrategy"), ("output",)),
        **dict.fromkeys(("SystemMessage", "HumanMessage", "from_template"), ("text",)),
        **dict.fromkeys(("PromptTemplate", "ChatPromptTemplate", "from_messages"), ("text",)),
    },
    injected=(
        *("InjectedToolArg", "InjectedToolCallId", "InjectedState", "InjectedStore"),
        *("ToolRuntime", "RunnableConfig"),
        *("CallbackManagerForToolRun", "AsyncCallbackManagerForToolRun"),
    ),
    injects_fields=True,
    reserved=("run_manager", "callbacks"),
    parsing_forms=("bind_tools",),
    model_describes=True,
    strips_description=True,
    inlines_types=True,
)
STRANDS = Framework(
    "strands",
    ("strands",),
    descriptions.for_strands,
    ("field", "annotated", "docstring"),
    spellings={
        "name": ("tool_name",),
        "schema": ("inputSchema",),
        "spec": ("tool_spec",),
        "hidden": ("context",),
        "instructions": ("system_prompt",),
        "output": ("structured_output_model",),
    },
    makers={"tool": ("fn", "description", "schema", "name"), "PythonAgentTool": ("name", "spec")},
    takes_functions=False,
    module_spec=("TOOL_SPEC", "strands", "toolUseId"),
    unread=("AgentTool",),
    agents={"Agent": ("model", "messages", "tools", "instructions")},
    injected=("ToolContext",),
    reserved=("self", "cls", "agent"),
    context_name="tool_context",
    simplifies=True,
    placeholder="Parameter {}",
)
ADK = Framework(
    "adk",
    ("google.adk",),
    descriptions.cleaned,
    ("field",),
    title="Google ADK",
    spellings={
        "instructions": ("instruction",),
        "handoffs": ("sub_agents",),
        "output": ("output_schema",),
        "approval": ("require_confirmation",),
    },
    makers=dict.fromkeys(("FunctionTool", "LongRunningFunctionTool"), ("fn",)),
    unread=("BaseTool", "BaseToolset", "OpenAPIToolset"),
    agents=dict.fromkeys(
        ("Agent", "LlmAgent", "SequentialAgent", "ParallelAgent", "LoopAgent"), ()
    ),
    prose=("global_instruction", "static_instruction", "instructions", "description"),
    wrappers={"AgentTool": ("agent",)},
    injected=("ToolContext", "Context", "CallbackContext"),
    reserved=("tool_context", "input_stream"),
)
CREWAI = Framework(
    "crewai",
    ("crewai", "crewai_tools"),
    descriptions.as_written,
    ("field",),
    title="CrewAI",
    spellings={"schema": ("args_schema",), "output": ("output_pydantic", "output_json")},
    makers={"tool": ("name",)},
    takes_functions=False,
    bases=("BaseTool", "RagTool"),
    runs=("_run", "_arun"),
    agents={"Agent": (), "Task": ()},
    prose=(
        *("role", "goal", "backstory", "description", "expected_output"),
        *("system_template", "prompt_template"),
    ),
    more_tools=("allow_delegation", "mcps", "apps", "agent"),
    config_files={"agents_config": "config/agents.yaml", "tasks_config": "config/tasks.yaml"},
    rename=descriptions.crewai_name,
    strict=True,
    inlines_types=True,
)
SMOLAGENTS = Framework(
    "smolagents",
    ("smolagents",),
    descriptions.for_smolagents,
    ("docstring",),
    spellings={"schema": ("inputs",), "handoffs": ("managed_agents",)},
    makers={"tool": ("fn",)},
    takes_functions=False,
    unread=("Tool.from_space", "Tool.from_langchain", "Tool.from_hub", "load_tool"),
    bases=("Tool", "PipelineTool"),
    runs=("forward",),
    agents=dict.fromkeys(("CodeAgent", "ToolCallingAgent"), ("tools",)),
    prose=("prompt_templates", "instructions"),
    more_tools=("add_base_tools",),
    shorthand="properties",
    simplifies=True,
    hides_defaults=True,
)
AGNO = Framework(
    "agno",
    ("agno",),
    descriptions.for_agno,
    ("docstring",),
    spellings={
        "fn": ("entrypoint",),
        "schema": ("parameters",),
        "approval": ("requires_confirmation",),
        "output": ("output_schema", "response_model"),
        "handoffs": ("members", "team"),
    },
    servers=("Toolkit",),
    methods={"register": ("fn", "name")},
    makers={"tool": ("fn",), "Function.from_callable": ("fn", "name"), "Function": ()},
    lists={"Toolkit": ("name", "tools")},
    agents={"Agent": (), "Team": ("handoffs",)},
    prose=(
        *("system_message", "description", "role", "instructions"),
        *("expected_output", "additional_context"),
    ),
    more_tools=("knowledge", "skills"),
    injected=("Agent", "Team", "RunContext"),
    reserved=(
        *("agent", "team", "run_context", "session_state", "dependencies"),
        *("images", "videos", "audios", "files"),
    ),
    drops_optional=True,
    hides_defaults=True,
)
LLAMA_INDEX = Framework(
    "llama-index",
    ("llama_index",),
    descriptions.for_llama_index,
    ("field", "annotated", "docstring"),
    title="LlamaIndex",
    spellings={
        "coroutine": ("async_fn",),
        "schema": ("fn_schema",),
        "spec": ("metadata", "tool_metadata"),
        "instructions": ("system_prompt",),
        "tools": ("tools_or_functions",),
        "handoffs": ("can_handoff_to",),
        "output": ("output_cls",),
    },
    makers={
        "FunctionTool.from_defaults": ("fn", "name", "description"),
        "FunctionTool": ("fn", "spec"),
        **dict.fromkeys(
            ("QueryEngineTool.from_defaults", "RetrieverTool.from_defaults"),
            ("engine", "name", "description"),
        ),
        **dict.fromkeys(("QueryEngineTool", "RetrieverTool"), ("engine", "spec")),
    },
    single_inputs={
        f"{cls}{method}": Field("input", STR)
        for cls in ("QueryEngineTool", "RetrieverTool")
        for method in ("", ".from_defaults")
    },
    unread=("BaseToolSpec", "BaseTool", "AsyncBaseTool"),
    agents={
        **dict.fromkeys(("FunctionAgent", "ReActAgent", "CodeActAgent"), ()),
        **dict.fromkeys(("ReActAgent.from_tools", "OpenAIAgent.from_tools"), ("tools",)),
        "AgentWorkflow.from_tools_or_functions": ("tools",),
    },
    prose=("instructions", "description"),
    injected=("Context",),
    describes_signature=True,
)
AUTOGEN = Framework(
    "autogen",
    ("autogen_agentchat", "autogen_core", "autogen"),
    descriptions.as_written,
    ("annotated",),
    title="AutoGen",
    spellings={
        "fn": ("f",),
        "instructions": ("system_message",),
        "tools": ("functions",),
        "output": ("output_content_type",),
        "agent": ("target",),
    },
    methods={"register_for_llm": ()},
    own_methods=("register_for_llm",),
    makers={"FunctionTool": ("fn", "description", "name"), "register_function": ("fn",)},
    decorators=("register_for_llm",),
    unread=("BaseTool",),
    agents=dict.fromkeys(("AssistantAgent", "ConversableAgent"), ("name",)),
    prose=("instructions", "description"),
    more_tools=("workbench", "llm_config"),
    handoff=lambda name, text: (f"transfer_to_{name}".lower(), text or f"Handoff to {name}."),
    wrappers={"Handoff": ("agent",), "AgentTool": ("agent",)},
    injected=("CancellationToken",),
    reserved=("cancellation_token",),
    placeholder="{}",
)
SEMANTIC_KERNEL = Framework(
    "semantic-kernel",
    ("semantic_kernel",),
    descriptions.as_written,
    ("annotated",),
    title="Semantic Kernel",
    spellings={"tools": ("plugins",)},
    makers={"kernel_function": ("fn", "name", "description")},
    decorators=("kernel_function",),
    takes_functions=False,
    agents={"ChatCompletionAgent": ()},
    prose=("instructions", "description"),
    more_tools=("kernel",),
    showing_key="include_in_function_choices",
    simplifies=True,
    hides_defaults=True,
)
AGENT_FRAMEWORK = Framework(
    "agent-framework",
    ("agent_framework",),
    descriptions.as_written,
    ("annotated", "field"),
    title="Microsoft Agent Framework",
    spellings={
        "schema": ("input_model",),
        "approval": ("approval_mode",),
        "output": ("response_format",),
    },
    methods={"as_agent": ()},
    own_methods=("as_agent",),
    makers={**dict.fromkeys(("tool", "ai_function"), ("fn",)), "FunctionTool": ()},
    decorators=("tool", "ai_function"),
    agents={**dict.fromkeys(("Agent", "ChatAgent"), ("client", "instructions")), "as_agent": ()},
    prose=("instructions", "description"),
    more_tools=("context_providers",),
    injected=("FunctionInvocationContext",),
    untyped_is_text=True,
)
CLAUDE_AGENT_SDK = Framework(
    "claude-agent-sdk",
    ("claude_agent_sdk", "claude_code_sdk"),
    descriptions.as_written,
    ("annotated",),
    title="the Claude Agent SDK",
    spellings={
        **_MCP_SPELLINGS,
        "fn": ("handler",),
        "instructions": ("system_prompt", "prompt"),
        "handoffs": ("agents",),
        "output": ("output_format",),
    },
    makers=dict.fromkeys(("tool", "SdkMcpTool"), ("name", "description", "schema", "annotations")),
    takes_functions=False,
    agents={
        **dict.fromkeys(("ClaudeAgentOptions", "ClaudeCodeOptions"), ()),
        "AgentDefinition": ("description", "instructions", "tools"),
        "create_sdk_mcp_server": ("name", "version", "tools"),
    },
    prose=("instructions", "append_system_prompt", "description"),
    more_tools=("*",),
    shorthand="types",
)
OPENAI = Framework(
    "openai",
    ("openai", "litellm"),
    descriptions.cleaned,
    ("field",),
    title="OpenAI's SDK",
    spellings={
        "schema": ("parameters",),
        "tools": ("functions",),
        "messages": ("input",),
        "output": ("response_format", "text_format", "text", "response_model"),
        "strict_mode": ("strict",),
    },
    makers={"pydantic_function_tool": ("fn",), "FunctionDefinition": (), "FunctionToolParam": ()},
    takes_functions=False,
    schema_keys=("parameters",),
    requests=dict.fromkeys(
        (
            *(f"completions.{verb}" for verb in ("create", "parse", "stream")),
            *(f"responses.{verb}" for verb in ("create", "parse", "stream")),
            *("assistants.create", "ChatCompletion.create", "completion", "acompletion"),
        ),
        (),
    ),
    model_describes=True,
)
ANTHROPIC = Framework(
    "anthropic",
    ("anthropic",),
    descriptions.up_to_a_section,
    ("field", "docstring"),
    title="Anthropic's SDK",
    spellings={
        "schema": ("input_schema",),
        "instructions": ("system",),
        "output": ("output_format", "output_config", "response_model"),
        "strict_mode": ("strict",),
    },
    makers={**dict.fromkeys(("beta_tool", "beta_async_tool"), ("fn",)), "ToolParam": ()},
    decorators=("beta_tool", "beta_async_tool"),
    takes_functions=False,
    schema_keys=("input_schema",),
    requests={f"messages.{verb}": () for verb in ("create", "parse", "stream", "tool_runner")},
)
OWN = Framework(
    "own",
    (),
    descriptions.in_any_style,
    ("field", "annotated", "docstring"),
    spellings={
        "name": ("tool_name", "get_name"),
        "description": ("tool_description", "get_description"),
        "schema": (
            *("parameters", "input_schema", "inputs", "args_schema", "parameters_schema"),
            *("get_parameters", "get_input_schema", "params"),
        ),
    },
    makers=dict.fromkeys(("tool", "register_tool", "function_tool"), ("name", "description")),
    decorators=("tool", "register_tool", "function_tool"),
    runs=("execute", "apply", "_run", "forward", "run", "_execute", "call", "invoke", "__call__"),
    shorthand="properties",
)
"""A project's own base class or decorator, as far as custom tells. Its settings start from this."""

STRANGER = replace(
    OWN,
    spellings={
        "tools": ("available_tools", "tool_list"),
        "output": (
            *("response_format", "response_schema", "response_model", "output_schema"),
            *("output_type", "output_model", "output_cls", "structured_output"),
        ),
    },
    agents={"agent": ()},
    requests={"request": ()},
    more_tools=("*",),
)
"""Any other class or function that is given tools or an output type."""

FRAMEWORKS = (
    *(FASTMCP, MCP, PYDANTIC_AI, OPENAI_AGENTS, LANGCHAIN, STRANDS, ADK, CREWAI, SMOLAGENTS),
    *(AGNO, LLAMA_INDEX, AUTOGEN, SEMANTIC_KERNEL, AGENT_FRAMEWORK, CLAUDE_AGENT_SDK),
    *(OPENAI, ANTHROPIC),
)
GUESSED = MCP
"""The framework of a `@server.tool` of which nothing else is known."""
