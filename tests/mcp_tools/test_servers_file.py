"""Servers files, as each editor writes them."""

import json
from pathlib import Path

import pytest

import kotto
from kotto._host import person
from kotto.mcp._accept import accept
from kotto.mcp._servers_file import read_servers
from support.mcp_client import tool

URL = "http://127.0.0.1:1/mcp"


@pytest.fixture
def read(project, monkeypatch):
    monkeypatch.setenv("WHO", "ada")

    def read(document, name="mcp.json", encoding="utf-8"):
        (file := project / "my work" / name).parent.mkdir(parents=True, exist_ok=True)
        text = document if isinstance(document, str) else json.dumps(document)
        file.write_bytes(text.encode(encoding))
        return {name: server._remote for name, server in read_servers(file).items()}

    return read


def entry(**keys):
    return {"mcpServers": {"x": keys}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vs_code(read, project, home, monkeypatch, encoding):
    (work := project / "my work").mkdir()
    (work / ".env").write_bytes('export A="é 1"\r\nB=file\r\nC=file\r\n'.encode(encoding))
    monkeypatch.setenv("MCP_INPUT_API_KEY", "dummy")
    text = """{ // See https://example.com
        "inputs": [{"id": "api-key", "type": "promptString"}, {"id": "zone", "default": "UTC"},],
        "servers": {"x": { /* "command": "old", */
            "type": "stdio", "command": "${userHome}${/}run", "dev": {"watch": "*"},
            "args": ["${workspaceFolder}", "${workspaceFolderBasename}", "//a,]", "$WHO", 8,],
            "envFile": "${workspaceFolder}/.env",
            "env": {"B": "${env:WHO}", "C": null, "D": "${input:api-key} ${input:zone}", "E": true},
        },},
    } // The end.""".replace("\n", "\r\n")
    address = read(text, ".vscode/mcp.json", encoding)["x"].session.address
    assert address.command == (str(home / "run"), str(work), "my work", "//a,]", "$WHO", "8")
    assert address.env == {"A": "é 1", "B": "ada", "D": "dummy UTC", "E": "true"}
    assert address.cwd == work


def test_an_input_is_asked_for_once(read, monkeypatch):
    answers = ["dummy"]
    monkeypatch.setattr(person, "is_present", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda question: answers.pop())
    remote = read(entry(command="a", args=["${input:key}", "${input:key}"]))["x"]
    assert remote.session.address.command == ("a", "dummy", "dummy")


def test_gemini_cli(read):
    web = {"httpUrl": URL, "headers": {"Authorization": "Bearer $WHO"}, "timeout": 90_000}
    local = {"command": "a", "args": ["--user=$WHO", "$5"], "trust": False}
    servers = {"web": web, "local": local, "off": {"command": "${UNSET}"}, "other": local}
    rules = {"allowed": ["web", "local", "off"], "excluded": ["off"]}
    found = read({"theme": "dark", "mcp": rules, "mcpServers": servers}, ".gemini/settings.json")
    assert list(found) == ["web", "local"]
    assert found["web"].session.address.headers == {"Authorization": "Bearer ada"}
    assert (found["web"].timeout, found["web"].session.auth) == (90, None)
    assert found["local"].session.address.command == ("a", "--user=ada", "$5")
    assert found["local"].confirm is True


def test_claude_code(read, project):
    local = {"command": "${CLAUDE_PROJECT_DIR}/a", "env": {"A": "${UNSET:-b}", "B": "pa$WHO"}}
    web = {"type": "http", "url": URL, "headersHelper": """echo '{"X-User": "'$WHO'"}'"""}
    found = read({"mcpServers": {"local": local | {"start_timeout": 90, "timeout": 5}, "web": web}})
    address = found["local"].session.address
    assert (Path(address.command[0]), address.cwd) == (project / "my work" / "a", None)
    assert address.env == {"A": "b", "B": "pa$WHO"}
    assert (found["local"].timeout, found["local"].session._start_timeout) == (5, 90)
    assert found["web"].session.address.headers == {"X-User": "ada"} and found["web"].session.auth


@pytest.mark.parametrize(
    ("keys", "top", "offered"),
    [
        ({"excludeTools": ["drop", "gone"]}, {}, ["read", "write"]),
        ({"disabledTools": ["drop"], "includeTools": ["read(path)", "drop"]}, {}, ["read"]),
        ({"tools": ["*"], "only": ["read", "drop"], "allowedTools": ["drop"]}, {}, ["drop"]),
        ({"includeTools": []}, {}, []),
        ({"tools": [{"name": "drop", "permission_policy": "always_deny"}]}, {}, ["read", "write"]),
        ({"toolPermissions": {"drop": "blocked", "write": "ask"}}, {}, ["read", "write?"]),
        ({}, {"tools": {"exclude": ["x__drop", "mcp_x_write", "y__read", "reads"]}}, ["read"]),
    ],
)
def test_restrictions_are_obeyed(web, tmp_path, keys, top, offered):
    web.answers["tools/list"] = {"tools": [tool("drop"), tool("read"), tool("write")]}
    document = entry(url=web.url, pin="x.mcp.json", **keys) | top
    (file := tmp_path / "mcp.json").write_text(f"// Mine.\n{json.dumps(document)}")
    accept(file, (), None, check=False)
    tools = kotto.tools(read_servers(file)["x"])
    assert [each.name + "?" * each.confirm for each in tools] == offered


def test_a_misspelt_tool_is_not_left_on(web, tmp_path):
    web.answers["tools/list"] = {"tools": [tool("delete_file")]}
    (file := tmp_path / "m.json").write_text(
        json.dumps(entry(url=web.url, excludeTools=["delete_fiel"]))
    )
    with pytest.raises(kotto.UsageError, match="Write `delete_file`"):
        kotto.tools(read_servers(file)["x"])


def test_a_server_that_is_off_is_not_read(read):
    off = [{"disabled": True, "type": "sse"}, {"enabled": False, "command": "${UNSET}"}]
    assert read({"servers": {"a": off[0], "b": off[1], "_comment": "Both are off."}}) == {}


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (entry(command="a", env={"KEY": "${UNSET}"}), "server 'x': .*UNSET is not set"),
        (entry(command="a", env={"KEY": "$UNSET"}), "UNSET is not set"),
        (entry(command="${input:api-key}"), "Set the variable MCP_INPUT_API_KEY"),
        (entry(command="${command:pick}"), "Only the editor knows"),
        (entry(command="a", args="b c"), "`args` a list"),
        (entry(command="a", envFile="none.env"), "Cannot read its `envFile`"),
        (entry(command="a", confrim=True), "Did you mean 'confirm'"),
        (entry(command="a", exclude_tools=["b"]), "Did you mean 'excludeTools'"),
        (entry(command="a", denylist=["b"]), "cannot obey"),
        (entry(command="a", excludeTools="b"), "list of names"),
        (entry(command="a", disabled="true"), "true or false"),
        (entry(command="a", sandboxEnabled=True), "no sandbox"),
        (entry(command="a", timeout="soon"), "`timeout`"),
        (entry(command="a") | {"mcp": {"exluded": ["x"]}}, "Did you mean 'mcp.excluded'"),
        (entry(type="sse", url=URL), "not supported"),
        (entry(url=URL, oauth={"clientID": "a"}), "Did you mean 'clientId'"),
        (entry(url=URL, headersHelper="exit 1"), "must print a JSON object"),
        (entry(), "`command` or a `url`"),
        ({"servers": {"x": "a"}}, "Give an object"),
        ([], "lists no servers"),
        ('{"servers": {"x": {"disabled": true, "disabled": false}}}', "stands twice"),
        ('{"servers":\n {"x": {"command": "C:\\Users"}}}', "escape in line 2"),
        ('// Mine.\n{"servers": {"x": {"command": "a" "b"}}}', "after the key 'command'"),
        pytest.param(
            f'{{"servers": {{"x": {{"args": {"[" * 900}{"]" * 900}}}}}}}', "too deep", id="900"
        ),
        pytest.param("[" * 100_000, "too deep", id="100000"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, document, said):
    with pytest.raises(kotto.UsageError, match=rf"mcp\.json.*{said}"):
        read(document)
