"""Short names for tasks and variants, which show only what differs."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from experiments.commands.compare.reading.settings import DATA, HASH, MODULE, Settings, fingerprint
from experiments.commands.compare.text import one_line, without_folders


def task_id(task: Settings) -> str:
    return show(task.get("env.id") or task.get("env.name") or "task")


def task_names(tasks: Sequence[Settings]) -> list[str]:
    names = []
    for task in tasks:
        namesakes = [other for other in tasks if task_id(other) == task_id(task)]
        names.append(" ".join([task_id(task), *_words(_distinctive(task, namesakes))]))
    return _numbered(names, " #{}")


def slugs(names: Sequence[str]) -> list[str]:
    """Names that are safe as file names and as anchors."""
    stems = [re.sub(r"[^a-z0-9]+", "-", name.lower())[:80].strip("-") or "task" for name in names]
    return _numbered(stems, "--{}")


def swept(variants: Sequence[Settings]) -> list[Settings]:
    """For each variant of a task, the settings that set it apart.

    A term's settings are compared among the variants that have the term, and all others among the
    variants of one agent, since each agent has its own preset.
    """
    keys = dict.fromkeys(key for variant in variants for key in variant if key != "shaping")
    found: list[Settings] = [{} for _ in variants]
    for key in keys:
        section, term, *_ = [*key.split("."), ""]
        peers: dict[str, list[int]] = {}
        for i, variant in enumerate(variants):
            if section != "shaping" or term in variant["shaping"]:
                peers.setdefault(show(variant.get("agent.name")), []).append(i)
        for members in peers.values():
            if _varies(key, [variants[i] for i in members]):
                for i in members:
                    found[i] |= {key: variants[i][key]} if key in variants[i] else {}
    return found


def family(variant: Settings, variants: Sequence[Settings]) -> str:
    """The terms, after the agent if the task has more than one."""
    agent = show(variant.get("agent.name")) if _varies("agent.name", variants) else ""
    pattern = variant.get("reward.terms")  # It stands for all the terms that it matches.
    terms = [
        term
        for term in variant["shaping"]
        if not fnmatchcase(str(variant.get(f"shaping.{term}.fn")), pattern or "")
    ]
    return one_line(f"{agent} {'+'.join([str(pattern)] * bool(pattern) + terms) or 'none'}")


def variant_labels(variants: Sequence[Settings], given: Sequence[str]) -> list[str]:
    """A different label for each variant. `given` holds users' labels, or "" where there is none."""
    labels = list(given)
    for label in dict.fromkeys(given):
        members = [i for i, name in enumerate(given) if name == label]
        namesakes = [variants[i] for i in members]
        for i, variant, apart in zip(members, namesakes, swept(namesakes), strict=True):
            overrides = _words(apart, len(variant["shaping"]) > 1)
            if not label:
                labels[i] = " ".join([family(variant, variants), *_forms(variant, apart), *overrides])
                continue
            overrides = (
                [family(variant, namesakes), *overrides] if _varies_in_family(namesakes) else overrides
            )
            labels[i] = f"{label} ({' '.join(overrides)})" if overrides else label
    return _numbered(labels, " #{}")


def _forms(variant: Settings, shown: Settings) -> list[str]:
    """A form decides what a term can do, so it is named even where no other variant differs in it."""
    keys = [f"shaping.{term}.form" for term in variant["shaping"]]
    forms = {key: variant[key] for key in keys if variant.get(key) not in (None, "raw") and key not in shown}
    if len(forms) == len(keys) and len(set(map(str, forms.values()))) == 1:
        return [f"form={show(forms[keys[0]])}"]
    return _words(forms, name_terms=True)


def show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return one_line(without_folders(text, mark=""))


def _varies(key: str, peers: Sequence[Settings]) -> bool:
    if key.startswith((MODULE, DATA)):
        return len({peer[key] for peer in peers if key in peer}) > 1
    if key.endswith(HASH):  # worth showing only where one file name has had different contents
        versions = {(fingerprint(peer.get(key.removesuffix(HASH))), peer.get(key)) for peer in peers}
        return len(versions) > len({name for name, _ in versions})
    return len({fingerprint(peer.get(key)) for peer in peers}) > 1


def _varies_in_family(variants: Sequence[Settings]) -> bool:
    return _varies("shaping", variants) or _varies("agent.name", variants)


def _distinctive(settings: Settings, peers: Sequence[Settings]) -> Settings:
    return {key: value for key, value in settings.items() if _varies(key, peers)}


def _words(settings: Settings, name_terms: bool = False) -> list[str]:
    """`key=value` by the key's last part, unless that would be ambiguous."""
    endings = Counter(key.rpartition(".")[2] for key in settings)
    overrides = []
    for key, value in settings.items():
        name = key.rpartition(".")[2]
        if (
            endings[name] > 1
            or key.startswith(("eval.", "limits."))
            or (name_terms and key.startswith("shaping."))
        ):
            name = key.removeprefix("shaping.").removeprefix("limits.")
        name = key.partition(".")[2] if key.startswith((MODULE, DATA)) else name
        word = (
            f"{name.removesuffix(HASH)}@{show(value)[:7]}" if key.endswith(HASH) else f"{name}={show(value)}"
        )
        overrides.append(one_line(word))
    return overrides


def _numbered(names: Sequence[str], suffix: str) -> list[str]:
    unique: list[str] = []
    for name in names:
        candidate, n = name, 1
        while candidate in unique:
            n += 1
            candidate = name + suffix.format(n)
        unique.append(candidate)
    return unique
