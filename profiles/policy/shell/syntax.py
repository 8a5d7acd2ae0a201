"""Parses an outline with tree-sitter-bash, into the few shapes that matter to what a line does."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from profiles.policy.shell.limits import MAX_DEPTH, TOO_DEEP, OverLimitError
from profiles.policy.shell.tokens import Outline, Redirect, Variable, Word, bare

BASH = Language(tree_sitter_bash.language())


@dataclass(frozen=True)
class Simple:
    words: list[Word]
    redirects: list[Redirect]


@dataclass(frozen=True)
class Sequence:
    steps: "list[Statement]"


@dataclass(frozen=True)
class Pipeline:
    stages: "list[Statement]"


@dataclass(frozen=True)
class Subshell:
    body: "Statement"


@dataclass(frozen=True)
class Maybe:
    """What may not run. What follows `&&` is expected to."""

    body: "Statement"
    is_expected: bool = False


@dataclass(frozen=True)
class Loop:
    variable: str
    values: list[Word]
    body: "Statement"


@dataclass(frozen=True)
class Function:
    name: str
    body: "Statement"


@dataclass(frozen=True)
class Redirected:
    body: "Statement"
    redirects: list[Redirect]


@dataclass(frozen=True)
class Expanded:
    """A word that is expanded and not run, such as the subject of a `case`."""

    word: Word


Statement = (
    Simple | Sequence | Pipeline | Subshell | Maybe | Loop | Function | Redirected | Expanded
)

CHAINS = {"list", "pipeline", "redirected_statement"}
BRANCHES = {"elif_clause", "else_clause", "case_item"}


def parse(outline: Outline) -> Statement:
    """After an error, whatever could be read, since a shell runs the lines before a bad one."""
    root = Parser(BASH).parse(" ".join([*outline.pieces, "\n"]).encode()).root_node
    outline.is_broken |= root.has_error
    return Reader(outline).statement(root, 0)


class Reader:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def tokens(self, *nodes: Node) -> list[Word | Redirect]:
        pieces = [piece for node in nodes for piece in (node.text or b"").split()]
        return [self.outline.tokens[int(piece[1:])] for piece in pieces if piece[1:].isdigit()]

    def words(self, node: Node, field: str) -> list[Word]:
        tokens = self.tokens(*node.children_by_field_name(field))
        return [token for token in tokens if not isinstance(token, Redirect)]

    def statement(self, node: Node, depth: int) -> Statement:
        if depth > 3 * MAX_DEPTH:  # One level of the text is up to three of the tree.
            raise OverLimitError(TOO_DEEP)
        kind = node.type
        if kind in CHAINS:
            return self.chain(node, depth)
        if kind == "command" or not node.children:
            return self.simple(node)
        if kind == "for_statement":
            name = "".join(map(bare, self.words(node, "variable")))
            values = self.words(node, "value") or [(Variable("@", quoted=True),)]
            return Loop(name, values, self.sequence(node.children_by_field_name("body"), depth))
        if kind == "function_definition":
            name = "".join(map(bare, self.words(node, "name")))
            return Function(name, self.sequence(node.children[1:], depth, skips_words=True))
        if kind == "if_statement":
            return self.conditional(node, depth)
        body = self.sequence(node.children, depth)
        if kind == "subshell":
            return Subshell(body)
        return Maybe(body) if kind in BRANCHES or kind == "while_statement" else body

    def simple(self, node: Node) -> Statement:
        tokens = self.tokens(node)
        words = [token for token in tokens if not isinstance(token, Redirect)]
        if node.type == "command" and any(child.type == "subshell" for child in node.children):
            self.outline.is_broken = True  # The grammar takes `a (b)`, and no shell does.
        if node.type != "command" and len(words) == 1:
            return Expanded(words[0])
        return Simple(words, [token for token in tokens if isinstance(token, Redirect)])

    def sequence(self, nodes: list[Node], depth: int, skips_words: bool = False) -> Sequence:
        steps: list[Statement] = []
        for node in nodes:
            if node.type == "&" and steps:
                steps[-1] = Subshell(steps[-1])
            elif node.is_named and not (skips_words and node.type == "word"):
                steps.append(self.statement(node, depth + 1))
        return Sequence(steps)

    def conditional(self, node: Node, depth: int) -> Statement:
        nodes = node.children
        then = next((at for at, child in enumerate(nodes) if child.type == "then"), 0)
        first = [child for child in nodes[then:] if child.type not in BRANCHES]
        others = [child for child in nodes[then:] if child.type in BRANCHES]
        condition, branch = self.sequence(nodes[:then], depth), self.sequence(first, depth)
        return Sequence([condition, Maybe(branch), self.sequence(others, depth)])

    def chain(self, node: Node, depth: int) -> Statement:
        """Regroups `a | b && c || d` from its text's order, as the grammar nests it wrongly."""
        links: list[tuple[str, list[Statement]]] = [("", [])]
        pending = [node]
        while pending:
            node = pending.pop()
            stages = links[-1][1]
            if node.type in CHAINS:
                pending += reversed(node.children)
            elif node.type in {"&&", "||"}:
                links.append((node.type, []))
            elif node.type == "file_redirect" and stages:
                redirects = [token for token in self.tokens(node) if isinstance(token, Redirect)]
                if isinstance(last := stages[-1], Redirected):
                    last.redirects.extend(redirects)
                else:
                    stages[-1] = Redirected(last, redirects)
                self.outline.is_broken |= len(self.tokens(node)) != 1
            elif node.is_named:
                stages.append(self.statement(node, depth + 1))
        steps: list[Statement] = []
        for operator, run in groupby(links, itemgetter(0)):
            body = Sequence([each[0] if len(each) == 1 else Pipeline(each) for _, each in run])
            steps.append(Maybe(body, is_expected=operator == "&&") if operator else body)
        return Sequence(steps)
