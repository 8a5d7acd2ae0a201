"""The reference MCP servers as stdio upstreams, called through `/mcp` by the official client."""

import base64
import gzip
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, PromptReference, ResourceTemplateReference

from tests.support.mcp import Agent, connected
from tests.support.tools import PATH, installed

pytestmark = pytest.mark.external

GRANTS = ["repo.*", "disk.*", "everything.*"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    path = tmp_path_factory.mktemp("repository").resolve()
    git(path, "init")
    git(path, "config", "user.name", "Tester")
    git(path, "config", "user.email", "tester@example.com")
    git(path, "commit", "--allow-empty", "--message", "The first commit")
    return path


@pytest.fixture(scope="module")
def servers(deployed, repository):
    configs = {
        "repo": {"command": installed("mcp-server-git"), "args": ["-r", str(repository)]},
        "disk": {"command": installed("mcp-server-filesystem"), "args": [str(repository)]},
        "everything": {"command": installed("mcp-server-everything"), "args": ["stdio"]},
    }
    for name, config in configs.items():
        deployed.post("/mcps", name=name, label=name.title(), config=config)
    return configs


@pytest.fixture(params=["auto", "legacy"], ids=["stateless", "handshake"])
def agent(request, deployed, servers):
    token = deployed.launch(capability_allowlist=GRANTS, autonomy_level="autonomous")
    with connected(deployed.url, token, request.param, elicitation_callback=answer) as agent:
        yield agent


@pytest.fixture(scope="module")
def everything(servers):
    with directly(servers["everything"]) as server:
        yield server


@contextmanager
def directly(config):
    client = Client(StdioServerParameters(**config, env={"PATH": PATH}))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as mcp:
        yield Agent(portal, mcp)


async def answer(context, question):
    return ElicitResult(action="accept", content={"name": "Ada"})


def git(path, *arguments):
    command = ["git", "-C", path, *arguments]
    return subprocess.check_output(command, env={"PATH": PATH}, text=True)


@pytest.mark.parametrize("name", ["repo", "disk", "everything"])
def test_every_tool_is_offered_as_its_server_defines_it(deployed, servers, name):
    token = deployed.launch(capability_allowlist=GRANTS)
    with directly(servers[name]) as server, connected(deployed.url, token) as agent:
        defined, offered = server.tools(), agent.tools()

    assert len(defined) > 10
    for tool in defined.values():
        ours = offered[f"{name}__{tool.name}"]
        assert (ours.input_schema, ours.output_schema) == (tool.input_schema, tool.output_schema)


def test_a_file_is_written_by_one_server_and_committed_by_another(agent, repository, request):
    file = repository / f"{request.node.callspec.id}.txt"
    agent.result("disk__write_file", path=str(file), content="Grüße\n")
    assert agent.result("disk__read_text_file", path=str(file)) == {"content": "Grüße\n"}

    agent.result("repo__git_add", repo_path=str(repository), files=[file.name])
    agent.result("repo__git_commit", repo_path=str(repository), message=f"Add {file.name}")

    assert git(repository, "show", f"HEAD:{file.name}") == "Grüße\n"
    log = agent.call("repo__git_log", repo_path=str(repository))
    assert f"Add {file.name}" in log.content[0].text


def test_a_tool_outside_the_allowlist_never_reaches_its_server(deployed, servers, repository):
    token = deployed.launch(capability_allowlist=["disk.read_text_file"])
    file = repository / "forbidden.txt"
    with connected(deployed.url, token) as agent:
        assert [name for name in agent.tools() if "disk__" in name] == ["disk__read_text_file"]
        agent.refusal("disk__write_file", path=str(file), content="text")
    assert not file.exists()


def test_a_servers_own_error_reaches_the_agent(agent, repository):
    assert "ENOENT" in agent.refusal("disk__read_text_file", path=str(repository / "missing"))


def test_a_reply_of_several_megabytes_arrives_whole(agent, repository):
    image = repository / "large.png"
    image.write_bytes(bytes(range(256)) * 8000)
    [content] = agent.call("disk__read_media_file", path=str(image)).content
    assert base64.b64decode(content.data) == image.read_bytes()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
    ],
)
def test_results_pass_unchanged(agent, everything, tool, arguments):
    fields = {"content", "structured_content", "is_error"}
    expected = everything.call(tool, **arguments)
    relayed = agent.call(f"everything__{tool}", **arguments)
    assert not expected.is_error
    assert relayed.model_dump(include=fields) == expected.model_dump(include=fields)


def test_progress_is_relayed(agent):
    steps = []

    async def note(progress, total, message):
        steps.append((progress, total))

    call = partial(agent.client.call_tool, progress_callback=note)
    tool = "everything__trigger-long-running-operation"
    assert not agent.portal.call(call, tool, {"duration": 0.6, "steps": 3}).is_error
    # The last step races the result, with or without a gateway.
    assert steps[:2] == [(1, 3), (2, 3)]


def test_a_server_inherits_none_of_the_deployments_settings(agent):
    variables = agent.call("everything__get-env").content[0].text
    assert "PATH" in variables
    assert "AGENTSETTINGS_" not in variables


def test_resources_pass_unchanged(agent, everything):
    def by_name(server, kind):
        return sorted(server.listed(kind), key=lambda each: each.name)

    for kind in ("resources", "resource_templates"):
        assert by_name(agent, kind) == by_name(everything, kind) != []
    uri = agent.listed("resources")[0].uri
    assert agent.read(uri) == everything.read(uri)

    *_, link = agent.call("everything__get-resource-links", count=2).content
    assert "Resource 2" in agent.read(link.uri).text
    template = ResourceTemplateReference(uri=agent.listed("resource_templates")[0].uri_template)
    assert agent.complete(template, {"name": "resourceId", "value": "7"}).completion.values == ["7"]


def test_prompts_and_instructions_pass_unchanged(agent, everything):
    offered = {each.name: each.arguments for each in agent.listed("prompts")}
    assert offered == {f"everything__{p.name}": p.arguments for p in everything.listed("prompts")}
    relayed = agent.get_prompt("everything__args-prompt", {"city": "Köln"})
    assert relayed.messages == everything.get_prompt("args-prompt", {"city": "Köln"}).messages

    prompt = PromptReference(name="everything__completable-prompt")
    completed = agent.complete(prompt, {"name": "department", "value": "Eng"})
    assert completed.completion.values == ["Engineering"]
    assert everything.client.instructions.strip() in agent.client.instructions


def test_a_servers_question_is_answered(agent):
    result = agent.call("everything__trigger-elicitation-request")
    assert "Name: Ada" in result.content[1].text


def test_what_one_run_leaves_in_a_server_is_hidden_from_another(agent, deployed):
    file = {"name": "diary.gz", "data": "data:text/plain,Private"}
    [link] = agent.call("everything__gzip-file-as-resource", **file).content
    assert gzip.decompress(base64.b64decode(agent.read(link.uri).blob)) == b"Private"
    assert link.uri in [each.uri for each in agent.listed("resources")]

    with connected(deployed.url, deployed.launch(capability_allowlist=GRANTS)) as other:
        assert link.uri not in [each.uri for each in other.listed("resources")]
        with pytest.raises(MCPError, match="not found"):
            other.read(link.uri)
