"""A server with the tools, prompts and resources that the conformance suite asks for by name."""

import base64
import io
import json
import sys
import wave

import anyio
from mcp.server.subscriptions import PromptsListChanged, ToolsListChanged
from mcp.shared.exceptions import MCPError
from PIL import Image

from tests.support.sdk_server import SdkServer, ask, form, log, text

STRING = {"type": "string"}
SCHEMA_2020_12 = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


def fixture(era):
    server = SdkServer(era)
    add_contents(server)
    add_schemas(server)
    add_notifications(server)
    add_questions(server)
    add_prompts(server)
    add_resources(server)
    return server


def add_contents(server):
    @server.tool
    def test_simple_text(context):
        return "Some text"

    @server.tool
    def test_image_content(context):
        return {"content": [image()]}

    @server.tool
    def test_audio_content(context):
        with wave.open(file := io.BytesIO(), "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(16))
        return {"content": [{"type": "audio", "data": encoded(file), "mimeType": "audio/wav"}]}

    @server.tool
    def test_embedded_resource(context):
        return {"content": [embedded("test://note")]}

    @server.tool
    def test_multiple_content_types(context):
        return {"content": [text("Some text"), image(), embedded("test://note")]}

    @server.tool
    def test_error_handling(context):
        return {"content": [text("It failed")], "isError": True}

    @server.tool
    def test_missing_capability(context):
        raise MCPError(-32021, "It needs sampling", {"requiredCapabilities": {"sampling": {}}})

    @server.tool
    def test_reconnection(context):
        return "Still here"


def add_schemas(server):
    def json_schema_2020_12_tool(context, **arguments):
        return "Understood"

    def test_header(context, region):
        return f"In {region}"

    server.tool(json_schema_2020_12_tool, inputSchema=SCHEMA_2020_12)
    mirrored = {"region": STRING | {"x-mcp-header": "Region"}}
    server.tool(test_header, inputSchema={"type": "object", "properties": mirrored})


def add_notifications(server):
    @server.tool
    async def test_tool_with_progress(context):
        for done in (0, 50, 100):
            await context.session.report_progress(done, 100)
            await anyio.sleep(0.05)
        return "Done"

    @server.tool
    async def test_tool_with_logging(context):
        for stage in ("Started", "Working", "Finished"):
            await log(context, "info", stage)
            await anyio.sleep(0.05)
        return "Done"

    @server.tool
    async def test_logging_tool(context):
        await log(context, "error", "Only for those who ask")
        return "Done"

    # These withdraw something, because what a server adds is held until an admin accepts it.
    @server.tool
    async def test_trigger_tool_change(context):
        del server.tools[min(name for name in server.tools if name.startswith("withdrawn"))]
        await server.announce(context, ToolsListChanged())
        return "Done"

    @server.tool
    async def test_trigger_prompt_change(context):
        del server.prompts[min(name for name in server.prompts if name.startswith("withdrawn"))]
        await server.announce(context, PromptsListChanged())
        return "Done"

    for number in range(10):

        def spare(context):
            return "Unused"

        spare.__name__ = f"withdrawn_{number}"
        server.tool(spare)
        server.prompt(spare)


def add_questions(server):
    def asks(name, **questions):
        async def tool(context, **arguments):
            answers = [await ask(context, key, question) for key, question in questions.items()]
            is_answered = all(answer["action"] == "accept" for answer in answers)
            return {"content": [text(f"Answered: {answers}")], "isError": not is_answered}

        tool.__name__ = name
        server.tool(tool)

    name, confirm = form("Your name?", name=STRING), form("Sure?", ok={"type": "boolean"})
    asks("test_elicitation", who=form("Who are you?", username=STRING, email=STRING))
    asks("test_streaming_elicitation", user_name=name)
    asks("test_input_required_result_elicitation", user_name=name)
    asks("test_input_required_result_request_state", confirm=confirm)
    asks("test_input_required_result_tampered_state", confirm=confirm)
    asks("test_input_required_result_multi_round", step1=name, step2=form("Hue?", color=STRING))

    defaults = form(
        "Are these right?",
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    asks("test_elicitation_sep1034_defaults", defaults=defaults)

    plain = STRING | {"enum": ["option1", "option2"]}
    titled = [{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]
    choices = form(
        "Which?",
        untitledSingle=plain,
        titledSingle=STRING | {"oneOf": titled},
        legacyEnum=STRING | {"enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    asks("test_elicitation_sep1330_enums", choices=choices)


def add_prompts(server):
    @server.prompt
    def test_simple_prompt(context):
        return [text("Say something.")]

    @server.prompt
    def test_prompt_with_arguments(context, arg1, arg2):
        return [text(f"Compare {arg1} with {arg2}.")]

    @server.prompt
    def test_prompt_with_embedded_resource(context, resourceUri):
        return [embedded(resourceUri), text("Read this.")]

    @server.prompt
    def test_prompt_with_image(context):
        return [image(), text("Describe this.")]

    @server.prompt
    async def test_input_required_result_prompt(context):
        answer = await ask(context, "user_context", form("About what?", context=STRING))
        return [text(answer["content"]["context"])]


def add_resources(server):
    def record(key):
        return {"mimeType": "application/json", "text": json.dumps({"id": key})}

    server.resource("test://static-text", lambda: {"mimeType": "text/plain", "text": "A note"})
    server.resource("test://watched-resource", lambda: {"mimeType": "text/plain", "text": "Now"})
    picture = {"mimeType": "image/png", "blob": image()["data"]}
    server.resource("test://static-binary", lambda: picture)
    server.resource("test://template/{id}/data", record)


def image():
    Image.new("RGB", (1, 1), "red").save(file := io.BytesIO(), "PNG")
    return {"type": "image", "data": encoded(file), "mimeType": "image/png"}


def embedded(uri):
    return {
        "type": "resource",
        "resource": {"uri": uri, "mimeType": "text/plain", "text": "A note"},
    }


def encoded(file):
    return base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    fixture(sys.argv[1]).serve_stdio()
