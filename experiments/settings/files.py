"""The one reader of YAML and JSON files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from experiments.errors import BadInput
from experiments.settings.roles import role_of

SUFFIXES = (".yaml", ".yml", ".json")
MAX_DEPTH = 100
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep, which is the limit"
MAX_ALIASED = 1_000_000
# An emoji as JSON escapes it, and as the first release then wrote it into config.yaml.
_ESCAPED_PAIR = re.compile(rb"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_TAG = "tag:yaml.org,2002:"


def read_mapping(path: Path, key: str) -> dict[str, Any]:
    """The keys and values of a file. An error names it as the setting `key`."""
    try:
        content = _parse(path.expanduser().read_bytes())
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{key}={path} is not UTF-8 text ({error.reason}): save it as UTF-8") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "in ").split())
        if "nesting depth" in cause:  # The parser looks ahead, and may meet a limit of its own first.
            cause = _TOO_DEEP
        raise BadInput(f"{key}={path}: {cause}") from None
    if not isinstance(content, dict):
        raise BadInput(f"{key}={path} must hold keys with their values")
    return {str(name): value for name, value in content.items()}


def parse_text(text: str, key: str) -> Any:
    try:
        return _parse(text.encode())
    except (ValueError, yaml.YAMLError) as error:
        raise BadInput(f"cannot read {key}={text}: {' '.join(str(error).split())}") from None


def _parse(data: bytes) -> Any:
    """Whatever its name, a file that is JSON is read as JSON, whose tabs YAML would refuse."""
    try:
        return json.loads(data, object_pairs_hook=_without_duplicates)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        data = _ESCAPED_PAIR.sub(lambda pair: b"\\U%08X" % ord(json.loads(b'"%b"' % pair[0])), data)
        _check_limits(data)
        return yaml.load(data, _Loader)


def _without_duplicates(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"found duplicate key {name}")
    return dict(pairs)


def _check_limits(data: bytes) -> None:
    """Counts what the aliases would unfold to, without unfolding them."""
    sizes: dict[str | None, float] = {}
    unfinished: list[tuple[str | None, float]] = []
    written = aliased = 0.0
    for event in yaml.parse(data, yaml.CSafeLoader):
        written += 1
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, written + aliased))
            sizes[event.anchor] = float("inf")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = written + aliased - before
        elif isinstance(event, yaml.AliasEvent):
            aliased += sizes.get(event.anchor, 1)
        if len(unfinished) > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if aliased > MAX_ALIASED:
            cause = "an anchor holds itself, so " * (aliased == float("inf"))
            raise ValueError(f"{cause}its aliases unfold past the limit of {MAX_ALIASED:,} values")


class _Loader(yaml.CSafeLoader):
    """Reads values as the command line does: 1e6 is a number, 010 is ten, and a date or 1:30 is text."""

    def construct_document(self, node: yaml.Node) -> Any:
        _keep_as_typed(node, "")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        _without_duplicates([(key.value, None) for key, _ in node.value if key.tag == f"{_TAG}str"])
        return super().construct_mapping(node, deep)

    def scalar(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value or node.tag == f"{_TAG}timestamp":
            return node.value
        if node.tag == f"{_TAG}float":
            return self.construct_yaml_float(node)
        digits = node.value.replace("_", "")
        return int(digits, 0 if re.search("[xb]", digits) else 10)


for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"{_TAG}{_kind}", _Loader.scalar)
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"[-+]?0\d+$"), list("-+0"))
_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?\d[\d_]*\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _keep_as_typed(node: yaml.Node, key: str) -> None:
    """A label such as 1.10 or `no` is text."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            _keep_as_typed(value, f"{key}.{name.value}".removeprefix("."))
    elif isinstance(node, yaml.ScalarNode) and node.tag != f"{_TAG}null" and role_of(key).text:
        node.tag = f"{_TAG}str"
