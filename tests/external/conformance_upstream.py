"""A stdio server with the tools that the conformance suite calls by name."""

import base64
import io
import wave

import anyio
import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer
from PIL import Image

server = MCPServer("conformance")
tool = server.tool(structured_output=False)


def image():
    Image.new("RGB", (1, 1), "red").save(file := io.BytesIO(), "PNG")
    return types.ImageContent(data=encoded(file), mime_type="image/png")


def resource():
    contents = types.TextResourceContents(uri="test://note", mime_type="text/plain", text="A note")
    return types.EmbeddedResource(resource=contents)


def encoded(file):
    return base64.b64encode(file.getvalue()).decode()


@tool
def test_simple_text():
    """Returns text."""
    return "Some text"


@tool
def test_image_content():
    """Returns an image."""
    return image()


@tool
def test_audio_content():
    """Returns a sound."""
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return types.AudioContent(data=encoded(file), mime_type="audio/wav")


@tool
def test_embedded_resource():
    """Returns a resource."""
    return resource()


@tool
def test_multiple_content_types():
    """Returns text, an image and a resource."""
    return ["Some text", image(), resource()]


@tool
def test_error_handling():
    """Fails."""
    return types.CallToolResult(content=[types.TextContent(text="It failed")], is_error=True)


@tool
async def test_tool_with_progress(context: Context):
    """Reports progress three times."""
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
        await anyio.sleep(0.05)
    return "Done"


if __name__ == "__main__":
    server.run()
