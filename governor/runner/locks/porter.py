"""The first program in a sandbox that has no network. It needs only the standard library.

    porter.py SOCKET PORTS SERVED COMMAND...

A socket stays in the network namespace where it was made. So this listens on each of the PORTS in
here, hands the sockets to the runner outside, and becomes the command. Sockets only ever go out:
one that came in could be connected to anything.
"""

import os
import signal
import socket
import sys

LOOPBACK = "127.0.0.1"


def main(path: str, ports: str, served: str, *command: str) -> None:
    runner = socket.socket(socket.AF_UNIX)
    runner.connect(path)
    listeners = [socket.create_server((LOOPBACK, int(port))) for port in ports.split(",")]
    socket.send_fds(runner, [b"."], [listener.fileno() for listener in listeners])
    if served and os.fork() == 0:
        connect_when_asked(runner, int(served))
        return
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


def connect_when_asked(runner: socket.socket, port: int) -> None:
    while runner.recv(1):
        try:
            with socket.create_connection((LOOPBACK, port)) as connection:
                socket.send_fds(runner, [b"."], [connection.fileno()])
        except ConnectionRefusedError:
            runner.send(b".")


if __name__ == "__main__":
    main(*sys.argv[1:])
