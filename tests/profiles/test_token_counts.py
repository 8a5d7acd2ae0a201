import base64
import subprocess
import sys
from random import Random

import pytest
import tiktoken

from profiles import tokens
from tests.support.commands import ROOT

SCRIPTS = [
    "aAbBeEsStT'  \n\r\t.,/-_0123456789",
    "".join(map(chr, range(0x250))),
    "ıİſKǅʰ'sS\u0301\u00a0\u1680\u2003\u2028\u3000\ufeff\u200b²Ⅷ٣",
    "привет Мир 世界你好。こんにちは 안녕 مرحبا नमस्ते สวัสดี 👩‍👩‍👧🙂",
    "ab\ud83d\ude42 ",
]


@pytest.fixture(scope="module")
def ranks():
    with tokens.VOCABULARY.open("rb") as lines:
        return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}


def test_counts_are_tiktokens(ranks):
    encoding = tiktoken.Encoding(
        "o200k_base", pat_str=tokens.PIECES, mergeable_ranks=ranks, special_tokens={}
    )
    random = Random(0)
    words = [token.decode(errors="ignore") for token in random.sample(list(ranks), 5_000)]
    texts = [
        *(path.read_text("utf-8") for path in (ROOT / "README.md", ROOT / "profiles/tokens.py")),
        *("".join(random.choices(script, k=n)) for script in SCRIPTS for n in range(150)),
        *("".join(words[at : at + 10]) for at in range(0, len(words), 10)),
        *(unit * n for unit in ("a", " ", "\n", "=", "ab", "的") for n in (2, 3, 127, 129, 1_001)),
    ]

    assert [t for t in texts if tokens.count_tokens(t) != len(encoding.encode_ordinary(t))] == []


def test_every_token_is_found_with_its_rank(ranks):
    rank_of = tokens._vocabulary().rank_of

    assert [token for token, rank in ranks.items() if rank_of(token) != rank] == []


def test_counting_leaves_little_memory_behind():
    script = (
        "import re; from profiles.tokens import count_tokens\n"
        "size = lambda: int(re.search(r'VmRSS:\\s+(\\d+)', open('/proc/self/status').read())[1])\n"
        "before = size(); count_tokens(open('README.md').read()); print(size() - before)"
    )
    if sys.platform != "linux":
        pytest.skip("It reads /proc.")

    assert 0 < int(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)) < 3 * 1024
