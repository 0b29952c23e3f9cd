"""The one reader of YAML and JSON files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from experiments.errors import BadInput
from experiments.settings.roles import role_of
from experiments.settings.tree import is_as_written, joined

SUFFIXES = (".yaml", ".yml", ".json")
MAX_DEPTH = 100
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep, which is the limit"
MAX_ALIASED = 1_000_000
# An emoji as JSON escapes it, and as the first release then wrote it into config.yaml.
_ESCAPED_PAIR = re.compile(rb"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_TAG = "tag:yaml.org,2002:"


def read_mapping(path: Path, key: str, package: str = "") -> dict[str, Any]:
    """The keys and values of a file, which lie below `package`. An error names it as the setting `key`."""
    try:
        content = _parse(data := path.expanduser().read_bytes(), package)
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{key}={path} is not UTF-8 text ({error.reason}): save it as UTF-8") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "in ").split())
        mark = getattr(error, "problem_mark", None)
        if mark and re.match(rb" *\t", b"".join(data.splitlines()[mark.line : mark.line + 1])):
            cause = f"line {mark.line + 1} is indented with a tab, which YAML forbids: use spaces"
        raise BadInput(f"{key}={path}: {cause}") from None
    if not isinstance(content, dict | None):
        raise BadInput(f"{key}={path} must hold keys with their values")
    return {str(name): value for name, value in (content or {}).items()}


def scalar_of(text: str) -> Any:
    """The number, flag or null that `text` would be without its quotes; or else `text`."""
    if not re.fullmatch(r"[-+]?[\d.][\d._eE+-]*|(?i:true|false|yes|no|on|off|null)", text):
        return text
    value = yaml.load(text, _Loader)
    return value if isinstance(value, int | float | None) else text


def _parse(data: bytes, package: str) -> Any:
    """Whatever its name, a file that is JSON is read as JSON, whose tabs YAML would refuse."""
    try:
        return json.loads(data, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        data = _ESCAPED_PAIR.sub(lambda pair: b"\\U%08X" % ord(json.loads(b'"%b"' % pair[0])), data)
        _check_limits(data)
        loader = _Loader(data)
        node = loader.get_single_node()
        return node and loader.construct_document(_kept_as_typed(node, package))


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
            cause = "an anchor holds itself, so " if aliased == float("inf") else ""
            raise ValueError(f"{cause}its aliases unfold past the limit of {MAX_ALIASED:,} values")


class _Loader(yaml.CSafeLoader):
    """Reads values as the command line does: 1e6 is a number, 010 is ten, and a date or 1:30 is text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<")
        _without_duplicates([(self.construct_object(name), None) for name in names])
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


def _kept_as_typed(node: yaml.Node, key: str) -> yaml.Node:
    """A label such as 1.10 is text, and so is a term that is named `no`."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            is_word = name.tag == f"{_TAG}bool" and name.value.lower() not in ("true", "false")
            if (
                isinstance(name, yaml.ScalarNode)
                and name.value != "<<"
                and (is_word or not is_as_written(key))
            ):
                name.tag = f"{_TAG}str"
            _kept_as_typed(value, joined(key, name.value))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _kept_as_typed(item, key)
    elif node.tag != f"{_TAG}null" and (role_of(key).text or key == "shaping" or key.startswith("defaults")):
        node.tag = f"{_TAG}str"
    return node
