import socket
import subprocess

from tests.support.server import eventually


class Program:
    """A server in its own process, listening on a loopback port for as long as it is entered."""

    def __init__(self, command, port, log_file, environment):
        self.command, self.port, self.log_file = list(map(str, command)), port, log_file
        self.environment, self.url = environment, f"http://127.0.0.1:{port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self.process.pid

    def start(self):
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.log_file.parent, stdout=log, stderr=log
            )
        try:
            eventually(self.is_ready, seconds=180)
        except BaseException:
            self.stop()
            raise

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        """Ends the main process as a crash would, with no chance to tidy up."""
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_file.read_text()
