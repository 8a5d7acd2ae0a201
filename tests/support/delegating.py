"""A script in which a parent hands three topics to children and combines what they find."""

import re
import threading

from tests.support.models import call, say

TOPICS = ["alpha", "beta", "gamma"]
LEAD = {"can_delegate": True, "capability_allowlist": ["agent.*"]}


def fan_out():
    """No child answers until all three are asking, which shows that they run at once."""
    together = threading.Barrier(len(TOPICS), timeout=90)
    tasks = [{"id": t, "profile": "explorer", "instructions": f"Study {t}."} for t in TOPICS]

    def combine(request):
        return say(" + ".join(re.findall(r"found \w+", request.results[-1])[:3]))

    def script(request):
        if not (topic := re.search(r"Study (\w+)\.", request.prompt)):
            return [call("agent__delegate", tasks=tasks), call("agent__await", batch=1), combine]
        if not request.results:
            together.wait()
        return [call("task__return", result=f"found {topic[1]}"), say("Done.")]

    return script
