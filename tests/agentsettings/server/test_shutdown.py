import asyncio
import threading

import pytest

from governor.gateway.holds.waiting import RESTARTING
from tests.support.deployment import deployment
from tests.support.mcp import connected
from tests.support.server import eventually

pytestmark = pytest.mark.processes


@pytest.mark.parametrize(("workers", "mode"), [(1, "legacy"), (2, "auto")])
def test_stopping_finishes_calls_under_way_and_keeps_held_ones(tmp_path, upstream, workers, mode):
    may_finish = threading.Event()

    async def slowly(context, arguments):
        await asyncio.to_thread(may_finish.wait, 60)
        return {"content": [{"type": "text", "text": "finished"}]}

    def pending():
        return deployed.api.get("/decisions?status=pending").json()["items"]

    upstream.handlers["write"] = slowly
    with deployment(tmp_path, workers) as deployed:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        token = deployed.launch(
            capability_allowlist=["hub.*"], autonomy_level="supervised", interactive_approvals=True
        )
        with connected(deployed.url, token, mode) as agent:
            agent.tools()
            under_way = agent.start("hub__write", n=1)
            deployed.post(f"/decisions/{eventually(pending)[0]['id']}/approve")
            eventually(lambda: upstream.calls)
            held = agent.start("hub__write", n=2)
            [decision] = eventually(pending)

            deployed.process.terminate()
            assert held.result(60).content[0].text == RESTARTING
            may_finish.set()
            assert under_way.result(60).content[0].text == "finished"
            deployed.process.wait(60)
        assert "ERROR" not in deployed.log()

        deployed.start()
        deployed.post(f"/decisions/{decision['id']}/approve")
        with connected(deployed.url, token, mode) as agent:
            assert agent.call("hub__write", n=2).content[0].text == "finished"
        assert upstream.calls == [("write", {"n": 1}), ("write", {"n": 2})]
