"""One colour for each variant's name, the same in every task, table, chart and figure."""

import colorsys
from collections.abc import Mapping, Sequence

from experiments.commands.compare.ranking.model import Group

INK, GREY = "#1c2430", "#737c89"
_BASELINES = (GREY, INK, "#b3a99a")
_VARIANTS = (
    *("#2468b4", "#d9822b", "#1d9474", "#b8508f", "#6b55b8", "#3fa9d1", "#8c613c", "#9a9a1f", "#c8372d"),
    *("#5cc23a", "#f07fc0", "#0b5d5d", "#e0b400", "#7a1446", "#9a8cf5", "#26d0b8", "#3d5c12", "#c13ff0"),
)
_TERMS = ("#f2c14e", "#8fd0c3", "#ef9a8f", "#b9a7e6", "#a9cf7a", "#9cc4ee", "#e9a6cf", "#d1b38b")
_BASE_REWARD = "#4a5568"
_GOLDEN_TURN = 0.381966


def colours_of(groups: Sequence[Group], names: Mapping[str, str]) -> dict[str, str]:
    """By name and not by rank. A few baselines are grey; many are a sweep, and need telling apart.

    `names` gives the one name of a variant whose label differs from task to task.
    """
    named = {names.get(group.label, group.label): group for group in groups}
    unshaped = sorted(name for name, group in named.items() if not group.shaped)
    few = len(unshaped) <= (len(_BASELINES) if len(unshaped) < len(named) else 1)
    colours = dict(zip(unshaped, _BASELINES, strict=False)) if few else {}
    colours |= {name: _nth(_VARIANTS, i) for i, name in enumerate(sorted(named.keys() - colours.keys()))}
    return {label: colours[name] for label, name in names.items()} | colours


def of_parts(terms: Sequence[str]) -> list[str]:
    """For the base reward and then each term: paler than a variant's, so as not to be taken for one."""
    return [_BASE_REWARD, *(_nth(_TERMS, i, lightness=0.7) for i in range(len(terms)))]


def _nth(palette: Sequence[str], i: int, lightness: float = 0.36) -> str:
    if i < len(palette):
        return palette[i]
    rgb = colorsys.hls_to_rgb(i * _GOLDEN_TURN % 1, lightness + 0.08 * (i % 3), 0.62)
    return "#" + "".join(f"{round(255 * part):02x}" for part in rgb)
