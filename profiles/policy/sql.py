"""What a piece of SQL does, whichever database it is meant for.

sqlglot is large, so it is imported only when there is SQL to read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot import Dialect
    from sqlglot.tokens import Token

LONGEST_SQL, MOST_TOKENS, NODES_PER_TOKEN = 20_000, 4_000, 4
# They disagree on quotes and comments, so one may find a statement where another sees a string.
DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "snowflake", "bigquery")
RUNNABLE_COMMENT = re.compile(r"/\*M?!\d*")  # MySQL and MariaDB run what is in one.
MAY_DROP = re.compile(r"(?<![a-z])(?:drop|truncate)\b", re.IGNORECASE)
DROPS = re.compile(r"\bdrop\s+(?:table|database|schema)\b|\btruncate\s+[^\s(]", re.IGNORECASE)
DROPPED = {"table", "tables", "database", "schema", "keyspace", "owned"}
# Bare words that no statement starts with, such as "drag and drop table rows".
PROSE = re.compile(
    r"(?!(?:alter|begin|commit|create|declare|delete|drop|exec|execute|if|insert|print|rollback"
    r"|select|set|truncate table|update|use)\b)"
    r"(?!truncate (?:only )?\w+(?:$| (?:cascade|restrict|restart|continue|on|drop|reuse)\b))"
    r"[\w ?]+",
    re.IGNORECASE,
)
RUNS_TEXT = {"do", "exec", "execute", "prepare"}
# With ANALYZE the statement really runs, so it is the statement that is judged.
EXPLAIN = re.compile(
    r"explain\s+(?:\((?!\s*select\b)[\w\s,]*\)\s*"
    r"|(?:(?:query\s+plan|analy[sz]e|verbose|extended|format\s*=\s*\w+)\s+)*)",
    re.IGNORECASE,
)
LOOKS_AT_SCHEMA = re.compile(
    r"""show (?:create (?:table|view) )?(?P<rest>[\w .`"'%]+)|desc(?:ribe)? (?:table )?[\w.`"]+"""
    r"|pragma (?:\w+\.)?(?:table_x?info|table_list|index_list|index_x?info|foreign_key_list)"
    r"""(?: ?\([\w"']+\))?""",
    re.IGNORECASE,
)
OPENINGS = {"select", "with", "values", "("}
# SQL Server needs no semicolon, so `SELECT 1 SHUTDOWN` is two statements there.
WRITING_WORD = re.compile(
    "alter|backup|checkpoint|create|dbcc|delete|deny|drop|exec|execute|grant|insert|into|kill|merge"
    "|nextval|reconfigure|restore|revoke|shutdown|tablockx|truncate|update|updlock|waitfor|xlock"
)
# Functions that sqlglot has no class for, and that are known to change nothing.
PURE_FUNCTION = re.compile(
    r"""jsonb?_(?:agg|array|array_elements(?:_text)?|array_length|build_array|build_object|each
      |each_text|extract_path(?:_text)?|group_array|group_object|length|object_keys|path_query
      |pretty|typeof|unquote|valid)
    |pg_get_(?:constraintdef|expr|functiondef|indexdef|triggerdef|userbyid|viewdef)
    |pg_(?:column|database|indexes|relation|table|total_relation)_size|pg_size_pretty|pg_typeof
    |to_(?:date|json|jsonb|regclass|timestamp|tsquery|tsvector)|make_(?:date|interval|timestamp)
    |regexp_(?:match|matches|split_to_array|split_to_table)|quote_(?:ident|literal)
    |age|cardinality|clock_timestamp|col_description|current_setting|database|date_part|datetime
    |every|field|find_in_set|format_type|from_unixtime|getdate|julianday|now|obj_description
    |octet_length|plainto_tsquery|printf|row|row_to_json|sqlite_version|strftime|time|timezone
    |total|trunc|ts_rank|unix_timestamp|unixepoch|version|weekday""",
    re.VERBOSE,
)


@dataclass
class Statement:
    """One statement, as one dialect reads it."""

    dialect: "Dialect"
    tokens: list["Token"]
    text: str

    @cached_property
    def words(self) -> list[str]:
        """In lower case. What is quoted starts with a quote, so it is never taken for a keyword."""
        found = []
        for token in self.tokens:
            kind = token.token_type.name
            is_quoted = kind.endswith("STRING") or kind == "IDENTIFIER"
            found += [f"'{token.text.lower()}"] if is_quoted else token.text.lower().split()
        return found

    @property
    def called(self) -> set[str]:
        return {word.lstrip("'") for word, after in pairwise(self.words) if after == "("}

    @property
    def drops(self) -> bool:
        if self.words[0] in RUNS_TEXT and DROPS.search(" ".join(self.words)):
            return True
        return any(
            (word == "drop" and after in DROPPED)
            or (word == "truncate" and (after == "table" or position == 0))
            for position, (word, after) in enumerate(pairwise(self.words))
        )

    @property
    def looks_like_a_query(self) -> bool:
        return self.words[0] in OPENINGS and not any(map(WRITING_WORD.fullmatch, self.words))

    def only_reads(self) -> bool | None:
        """None if this dialect cannot parse it."""
        from sqlglot import exp

        # The parser backtracks, and twenty joins with no ON would keep it busy for many seconds.
        parser = self.dialect.parser(max_nodes=NODES_PER_TOKEN * (len(self.tokens) + 10))
        try:
            [tree] = parser.parse(self.tokens, self.text)
        except Exception:  # On odd input it raises more than its own errors.
            return None
        if not isinstance(tree, exp.Query | exp.Values):
            return None
        for node in tree.walk():
            if isinstance(node, exp.DML | exp.DDL | exp.Command | exp.Lock | exp.NextValueFor):
                return False
            if isinstance(node, exp.Anonymous):
                is_someones_own = isinstance(node.parent, exp.Dot) and (
                    node.parent.this.name.lower() != "pg_catalog"
                )
                if is_someones_own or not PURE_FUNCTION.fullmatch(node.name.lower()):
                    return False
        return True


def is_read_only(text: str) -> bool:
    """False for whatever we cannot be sure of, such as SQL that does not parse."""
    if len(text) > LONGEST_SQL or "\0" in text or RUNNABLE_COMMENT.search(text):
        return False
    text = text.strip().rstrip("; \t\r\n")
    if found := LOOKS_AT_SCHEMA.fullmatch(" ".join(text.split())):
        return not any(map(WRITING_WORD.fullmatch, (found["rest"] or "").lower().split()))
    return _only_reads(text[explain.end() :] if (explain := EXPLAIN.match(text)) else text)


def drops_data(text: str) -> bool:
    """Whether any statement drops a table, a schema or a database, or truncates a table."""
    if not MAY_DROP.search(text):
        return False
    readings = [] if len(text) > LONGEST_SQL else list(_readings(RUNNABLE_COMMENT.sub(" ", text)))
    if all(statements is None for statements in readings):
        return bool(DROPS.search(text))
    return any(statement.drops for statements in readings for statement in statements or ())


def is_prose(text: str) -> bool:
    return bool(PROSE.fullmatch(" ".join(text.split())))


@lru_cache(maxsize=16)
def _only_reads(text: str) -> bool:
    """No dialect may see a write, and one must understand all of it."""
    understood: list[list[Statement]] = []
    puzzled: list[list[Statement]] = []
    for statements in _readings(text):
        if statements is None:
            if ";" in text:  # A database may run the statements that come before the fault.
                return False
        elif not _worth_parsing(statements):
            return False
        elif _words(statements) not in map(_words, understood):
            answers = {statement.only_reads() for statement in statements}
            if False in answers:
                return False
            (understood if answers == {True} else puzzled).append(statements)
    # The real database may parse what sqlglot cannot, so that must call nothing unchecked.
    checked = {name for each in understood for statement in each for name in statement.called}
    return bool(understood) and all(s.called <= checked for each in puzzled for s in each)


def _worth_parsing(statements: list[Statement]) -> bool:
    is_short = sum(len(statement.tokens) for statement in statements) <= MOST_TOKENS
    return is_short and all(statement.looks_like_a_query for statement in statements)


def _words(statements: list[Statement]) -> list[list[str]]:
    return [statement.words for statement in statements]


def _readings(text: str) -> Iterator[list[Statement] | None]:
    """The statements in each dialect. None where a quote or a comment is left open."""
    from sqlglot import Dialect
    from sqlglot.errors import SqlglotError

    for dialect in map(Dialect.get_or_raise, DIALECTS):
        try:
            tokens = dialect.tokenize(text)
        except (SqlglotError, RecursionError):
            yield None
            continue
        runs = groupby(tokens, key=lambda token: token.token_type.name == "SEMICOLON")
        statements = (Statement(dialect, list(run), text) for is_end, run in runs if not is_end)
        yield [statement for statement in statements if statement.words]
