"""The hook: `python -I -S program.py ADDRESS_FILE SECONDS`, with the CLI's payload as its input.

It starts for every call, so it imports only what is built into Python: `socket` alone would add a
third to its time. Whatever goes wrong, it exits with 2 and a reason, which every CLI takes for a
refusal. A CLI lets the call through after its own timeout, so SECONDS must be shorter.
"""

import _socket
import sys
import time

# The helper sends a blank line now and then while a person is being asked.
SILENCE_SECONDS = 150


def ask(address_file: str, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds
    with open(address_file, "rb") as file:  # noqa: PTH123
        port, password, countersign = file.read().split()
    payload = sys.stdin.buffer.read()
    helper = _socket.socket()
    helper.settimeout(min(seconds, SILENCE_SECONDS))
    helper.connect(("127.0.0.1", int(port)))
    helper.sendall(b"%s %d\n%s" % (password, len(payload), payload))
    parts = []
    while part := helper.recv(1 << 16):
        parts.append(part)
        helper.settimeout(max(0.001, min(deadline - time.monotonic(), SILENCE_SECONDS)))
    # This shows that the answer is whole, and not from a stranger who took a dead helper's port.
    if not (reply := b"".join(parts)).endswith(countersign):
        raise ConnectionError("its helper gave no answer")
    return reply.removesuffix(countersign).strip()


def main() -> int:
    try:
        sys.stdout.buffer.write(ask(sys.argv[1], float(sys.argv[2])))
        sys.stdout.buffer.flush()
    except BaseException as error:
        sys.stderr.write(f"Refused, because Agent Settings could not check this: {error!a}\n")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
