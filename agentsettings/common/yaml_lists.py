"""A YAML file that is a list of mappings, such as rules or their tests."""

import re
from typing import Any, NamedTuple

import yaml

MAX_BYTES = 1024 * 1024
MAX_VALUES, MAX_DEPTH = 200_000, 30
TAG = "tag:yaml.org,2002:"


class Entry(NamedTuple):
    line: int
    values: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Reads bare words as JSON would. To PyYAML, `off` is false and `010` is eight."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _kind, _pattern in {
    "null": r"null|~|",
    "bool": r"true|True|false|False",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def read_entries(content: bytes) -> list[Entry]:
    """Raises a ValueError that is worded for people, and names the line where it can."""
    if len(content) > MAX_BYTES:
        raise ValueError("The file is over 1 MB. Split it.")
    try:
        return _entries(_Loader(content))
    except yaml.reader.ReaderError:
        raise ValueError("The file is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        where = f"Line {error.problem_mark.line + 1}" if error.problem_mark else "The file"
        raise ValueError(f"{where} is not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise ValueError("The file is nested too deeply.") from None


def _entries(loader: _Loader) -> list[Entry]:
    root = loader.get_single_node()
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise ValueError("The file must be a list, with a “-” before each entry.")
    _require_plain(root)
    for node in root.value:
        if not isinstance(node, yaml.MappingNode):
            raise ValueError(f"Line {_line(node)}: Write each entry as “key: value” pairs.")
    return [Entry(_line(node), loader.construct_object(node, deep=True)) for node in root.value]


def _require_plain(root: yaml.Node) -> None:
    """Aliases can make a few lines enormous, and YAML keeps only the last of a repeated key."""
    waiting = [(root, 0)]
    for node, depth in waiting:
        if len(waiting) > MAX_VALUES or depth > MAX_DEPTH:
            raise ValueError("The file is nested too deeply, or its aliases repeat too much.")
        if node.tag.removeprefix(TAG) not in {"seq", "map", "str", "null", "bool", "int", "merge"}:
            raise ValueError(f"Line {_line(node)}: Put a value that starts with “!” in quotes.")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in keys:
                    raise ValueError(f"Line {_line(key)}: Give each key once, as plain text.")
                keys.add(key.value)
                waiting += [(key, depth + 1), (value, depth + 1)]


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
