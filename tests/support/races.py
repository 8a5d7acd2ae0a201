from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.core.exceptions import ValidationError
from django.db import connections

from agentsettings.common.errors import Refusal


def race(*jobs):
    """Starts the jobs together, each on its own connection. Returns what each gave or refused."""
    start = Barrier(len(jobs))

    def run(job):
        start.wait()
        try:
            return job()
        except (Refusal, ValidationError) as refusal:
            return refusal
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


def winners(results):
    return [result for result in results if not isinstance(result, Exception)]
