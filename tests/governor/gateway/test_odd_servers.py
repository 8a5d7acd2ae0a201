"""Servers that bend the schema. The SDK's client, which is strict, must still get the good data."""

import json

import mcp_types as types
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp_types import methods

from capabilities.mcps import wire
from capabilities.mcps.client import mending
from capabilities.mcps.client.framing import Events
from capabilities.models import McpServer, ServerTool
from capabilities.secrets.services import secret_put
from tests.support.raw_server import RawServer, over_stdio
from tests.support.upstreams import add_server, tool

HUB = {"capability_allowlist": ["hub.*"], "autonomy_level": "autonomous", "ops_per_task": 100}
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])
GOOD = {"type": "text", "text": "good"}
ANY_OF = {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}


@pytest.fixture
def raw():
    with RawServer() as raw:
        yield raw


def answer(result):
    return f'{{"jsonrpc":"2.0","id":ID,"result":{json.dumps(result)}}}'


@ERAS
def test_an_odd_tool_is_mended_or_named(connect, owner, raw, mode):
    deep = {}
    for _ in range(150):
        deep = {"properties": {"inner": deep}}
    mended = [
        tool("empty", inputSchema={}),
        {"name": "bare"},
        tool("either", inputSchema=ANY_OF),
        tool("array", outputSchema={"type": "array"}),
        tool("nulls", inputSchema={"properties": None, "required": None}, title=None, _meta=None),
        tool("wrong", description=["a"], icons="x", annotations={"readOnlyHint": "false"}, title=1),
    ]
    left_out = [None, {"name": 7}, tool("deep", inputSchema=deep)]
    raw.pages = {None: {"tools": [tool("good"), *mended, *left_out]}}
    add_server(owner, {"url": raw.url})
    agent = connect(mode, **HUB)
    offered = {name: each for name, each in agent.tools().items() if name.startswith("hub__")}
    assert offered.keys() == {"hub__good", *(f"hub__{each['name']}" for each in mended)}
    assert offered["hub__either"].input_schema == ANY_OF | {"type": "object"}
    assert offered["hub__wrong"].annotations.read_only_hint is False
    assert [agent.result(name) for name in offered] == len(offered) * [{"cart": []}]
    assert McpServer.objects.get(name="hub").problems == [
        "A tool was left out, because it has no name.",
        "The tool “deep” was left out, because it is nested too deeply.",
    ]


@pytest.mark.parametrize("last_cursor", [None, "", "2"])
def test_paging_ends_however_the_last_page_says_so(owner, raw, last_cursor):
    raw.pages = {
        None: {"tools": [tool("a"), tool("b")], "nextCursor": "2"},
        "2": {"tools": None, "nextCursor": 3},
        3: {"tools": [tool("b"), tool("c")], "nextCursor": last_cursor},
    }
    tools = add_server(owner, {"url": raw.url}).tools.filter(kind="tool")
    assert sorted(each.name for each in tools) == ["a", "b", "c"]


def test_a_list_that_fails_costs_only_itself(owner, raw):
    raw.capabilities["prompts"] = {}
    raw.script["prompts/list"] = lambda exchange, _: exchange.send(503, b"Try later")
    hub = add_server(owner, {"url": raw.url})
    assert {each.kind for each in hub.tools.all()} == {"tool", "resources"}
    assert hub.problems == [
        "No prompts were read. The MCP server “hub” failed: HTTP 503: Try later."
    ]


def test_a_server_with_no_tools_is_healthy(owner, raw):
    unknown = b'{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"Unknown"}}'
    raw.script["tools/list"] = lambda exchange, _: exchange.send(200, unknown)
    hub = add_server(owner, {"url": raw.url})
    assert (hub.health, [each.kind for each in hub.tools.all()]) == ("healthy", ["resources"])


def test_what_the_last_release_pinned_still_holds(connect, owner, raw):
    schema = {"type": "object", "properties": {"n": {"default": None, "maximum": 1.5}, "m": True}}
    tools = [
        tool("plain", description=None, vendor={"x": 1}, inputSchema=schema, outputSchema=schema),
        tool("hints", annotations={"readOnlyHint": "true", "idempotentHint": 0, "own": 1}),
        tool("extras", icons=[{"src": "a", "own": 1, "theme": None}], _meta={"a": None}),
        tool("tasks", execution={"taskSupport": "optional", "own": 1}, annotations={}),
        tool("go", inputSchema={"type": "object", "properties": None, "required": None}),
    ]
    raw.pages = {None: {"tools": tools}}
    add_server(owner, {"url": raw.url})
    for each in tools:
        pin = types.Tool.model_validate(each).model_dump(
            mode="json", by_alias=True, exclude_none=True, exclude={"name"}
        )
        ServerTool.objects.filter(name=each["name"]).update(definition=pin)
    agent = connect(**HUB)
    assert [agent.result(f"hub__{each['name']}") for each in tools] == 5 * [{"cart": []}]
    assert not ServerTool.objects.exclude(held_definition=None).exists()


@ERAS
def test_an_odd_result_arrives_with_its_good_data(connect, owner, raw, mode):
    add_server(owner, {"url": raw.url})
    agent = connect(mode, **HUB)
    odd = [{"type": "video", "url": "v"}, None, {"type": "image", "data": "AA"}, {"text": "t"}]
    for sent, texts, structured, is_error in [
        ({}, [], None, False),
        (None, [], None, False),
        ("good", ["good"], None, False),
        ({"content": None, "structuredContent": {"n": 1}}, ['{"n": 1}'], {"n": 1}, False),
        ({"content": "good", "isError": "true"}, ["good"], None, True),
        ({"content": GOOD, "isError": "false", "_meta": []}, ["good"], None, False),
        ({"content": [GOOD], "structuredContent": [1]}, ["good"], {"result": [1]}, False),
        (
            {"content": [GOOD | {"annotations": {"priority": 5}}], "ttlMs": -1},
            ["good"],
            None,
            False,
        ),
        ({"content": [{"type": "text", "text": 7}], "isError": None}, ["7"], None, False),
        ({"content": [*odd, GOOD]}, [*map(json.dumps, odd[::2]), "t", "good"], None, False),
    ]:
        got = agent.call("hub__say", text=answer(sent))
        assert [block.text for block in got.content] == texts
        assert (got.structured_content, got.is_error) == (structured, is_error)


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_odd_text_is_read(connect, owner, raw, transport):
    add_server(owner, {"url": raw.url} if transport == "http" else over_stdio(CHATTY="1"))
    agent, good = connect(**HUB), answer({"structuredContent": {"n": "N"}})
    cases = [
        (good.replace('"N"', '"caf\xe9"'), "caf\ufffd"),
        (good.replace('"N"', r'"\ud83d \ud83d\ude00 \\ud83d"'), "\ufffd 😀 \\ud83d"),
        (good.replace('"N"', "[NaN, -Infinity, 1e999]"), [None] * 3),
        (good.replace("ID", '"ID"'), "N"),
        (f"\xef\xbb\xbf{good}\r", "N"),
    ]
    if transport == "http":  # As a stream, under JSON's Content-Type.
        in_two_lines = good.replace(",", ",\r\ndata: ", 1)
        cases += [(f"\xef\xbb\xbf: hello\r\n\r\ndata:{in_two_lines}\r\n\r\n", "N")]
        cases += [(f"event: message\ndata: {good}", "N")]
    for text, expected in cases:
        assert agent.result("hub__say", text=text) == {"n": expected}


def test_a_secret_is_redacted_however_it_is_escaped_but_names_stay(connect, owner, raw):
    schema = {"properties": {"engineering_id": {"description": "In engineering"}}}
    raw.pages[None]["tools"].append(tool("search_engineering_docs", inputSchema=schema))
    secret_put(owner, "TOKEN", "k3y/<made>=up")
    secret_put(owner, "TEAM", "engineering")
    secret_put(owner, "PASSWORD", "correct-horse")
    headers = {"X-Key": "${{ secrets.TOKEN }}", "X-Password": "${{ secrets.PASSWORD }}"}
    headers["X-Own"] = "team=${{ secrets.TEAM }}"
    add_server(owner, {"url": raw.url, "headers": headers})
    agent = connect(**HUB)
    properties = agent.tools()["hub__search_engineering_docs"].input_schema["properties"]
    assert properties == {"engineering_id": {"description": "In [redacted]"}}
    agent.result("hub__search_engineering_docs")
    assert len(raw.calls("search_engineering_docs")) == 1
    for spelling in (r"k3y\/\u003cmade\u003e\u003dup", r"k3y/<m\u0061de>=up", "engineering"):
        text = answer({"structuredContent": {"engineering_id": "X"}}).replace("X", spelling)
        assert agent.result("hub__say", text=text) == {"engineering_id": "[redacted]"}
    text = answer({"structuredContent": {"correct-horse": {"uri": "db://me:correct-horse@host"}}})
    assert agent.result("hub__say", text=text) == {"[redacted]": {"uri": "db://me:[redacted]@host"}}


WORDS = """
    content structuredContent isError _meta type text data mimeType uri name resource blob size
    annotations audience priority icons src messages role contents completion values total hasMore
    description image resource_link inputSchema outputSchema properties required object arguments
""".split()  # noqa: SIM905
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.just(0.5) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)
FIELDS = st.dictionaries(st.sampled_from(WORDS), ANY_JSON, max_size=5)
KINDS = st.sampled_from(["text", "image", "resource", "resource_link"])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(FIELDS, KINDS)
def test_whatever_is_mended_is_valid_in_both_eras(fields, kind):
    inner = {"uri": "a:b"} | fields
    block = {"type": kind, "text": "", "data": "", "mimeType": "", "resource": inner} | inner
    results = {
        "tools/call": {"content": [block]} | fields,
        "prompts/get": {"messages": [{"content": block} | fields]} | fields,
        "resources/read": {"contents": [inner]} | fields,
        "completion/complete": {"completion": fields},
    }
    results = {method: mending.mended_result(method, each) for method, each in results.items()}
    results |= {
        "tools/list": {"tools": [mending.mended_tool(fields | {"name": "a"})]},
        "prompts/list": {"prompts": [mending.mended_prompt(fields | {"name": "a"})]},
        "resources/list": {"resources": [mending.mended_resource(fields | {"uri": "a:b"})]},
    }
    envelope = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    for method, result in results.items():
        methods.parse_server_result(method, wire.HANDSHAKE_VERSIONS[-1], result)
        methods.parse_server_result(method, wire.STATELESS_VERSION, result | envelope)


@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b"\r"])
def test_events_are_the_same_wherever_the_stream_is_cut(line_break):
    stream = b"id: 1\ndata: a\ndata: b\n\n: note\n\ndata:c\n\n".replace(b"\n", line_break)
    for cut in range(1, len(stream)):
        events = Events()
        assert [*events.feed(stream[:cut]), *events.feed(stream[cut:])] == [b"a\nb", b"c"]
        assert events.last_id == "1"
