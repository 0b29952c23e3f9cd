"""summary.tex: the methods by the tasks, as a booktabs table."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from experiments.commands.compare import text
from experiments.commands.compare.ranking.across import Across, by_name
from experiments.commands.compare.ranking.model import Group, Task
from experiments.storage.run_folder import atomic

_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "×": r"$\times$",
    "−": "$-$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_HEAD = r"""% \input this into a paper that uses booktabs, or compile it by itself.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\summarybegin{}\def\summaryend{}\else
\def\summarybegin{\documentclass{article}\usepackage{booktabs}\begin{document}}\def\summaryend{\end{document}}\fi
\summarybegin
\begin{table}
\centering
"""


def write_latex(tasks: Sequence[Task], across: Across | None, file: Path) -> None:
    named = by_name(tasks)
    overall = {entry.label: entry for entry in across.entries} if across else {}
    names = dict.fromkeys([*overall, *(name for task in tasks for name in named[task])])
    rows = [["Method", *(escaped(task.name) for task in tasks), *["Normalised"] * bool(overall)]]
    for name in names:
        cells = [_cell(named[task][name], task) if name in named[task] else "--" for task in tasks]
        if entry := overall.get(name):
            cells.append(
                _estimate(
                    entry.iqm,
                    entry.interval,
                    entry is next(iter(overall.values()))
                    and not entry.broken_on
                    and tasks[0].metric.is_a_score,
                )
            )
        rows.append([f"{{{escaped(name)}}}", *cells, *["--"] * (bool(overall) and not entry)])
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    columns = "l" + "r" * (len(rows[0]) - 1)
    lines = [
        f"\\caption{{{_caption(tasks)}}}",
        f"\\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
    ]
    lines += [*body, r"\bottomrule", r"\end{tabular}", r"\end{table}", r"\summaryend", ""]
    with atomic(file) as stream:
        stream.write((_HEAD + "\n".join(lines)).encode("ascii"))


def escaped(words: str) -> str:
    """In ASCII, for pdfLaTeX with no package. What its fonts lack is given by its code point."""
    return "".join(map(_letter, unicodedata.normalize("NFC", text.one_line(words)))).replace("--", "-{}-")


def _letter(letter: str) -> str:
    if letter in _SIGNS or letter.isascii():
        return _SIGNS.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if "α" <= letter <= "ω" and letter not in "ος":
        return f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    return f"[U+{ord(letter):04X}]"


def _cell(group: Group, task: Task) -> str:
    assert group.iqm is not None
    is_first = group.iqm == task.groups[0].iqm and not group.broken and task.metric.is_a_score
    marks = r"\dagger" * bool(group.broken) + "*" * bool(group.final and group.final.sign())
    seeds = "" if len(_seed_counts([task])) == 1 else f" ({group.n})"
    return _estimate(group.iqm, group.interval, is_first) + (f"$^{{{marks}}}$" if marks else "") + seeds


def _estimate(iqm: float, interval: tuple[float, float] | None, is_first: bool) -> str:
    value, ends = (words.replace("-", "$-$") for words in (text.number(iqm), text.interval(interval)))
    return (f"\\textbf{{{value}}}" if is_first else value) + (f" {{\\scriptsize {ends}}}" if ends else "")


def _seed_counts(tasks: Sequence[Task]) -> list[int]:
    return sorted({group.n for task in tasks for group in task.groups if group.n})


def _caption(tasks: Sequence[Task]) -> str:
    groups, counts = [group for task in tasks for group in task.groups], _seed_counts(tasks)
    if not counts:
        return "No run has finished."
    seeds = text.count(counts[0], "seed") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} seeds"
    baselines = sorted({group.baseline.label for group in groups if group.baseline})
    lost = sum(group.failed + group.unfinished + group.unscored + len(group.left_out) for group in groups)
    sentences = {
        f"{escaped(tasks[0].metric.title)} at the end of training: the interquartile mean of {seeds}, "
        r"with its 95\% bootstrap interval.": True,
        "Parentheses give the number of seeds.": any(len(_seed_counts([task])) > 1 for task in tasks),
        "Bold ranks first.": tasks[0].metric.is_a_score,
        r"$\dagger$ violates a constraint, and ranks below those that do not.": any(
            group.broken for group in groups
        ),
        f"* differs from its baseline ({escaped(', '.join(baselines))}) by a rank test, at a false discovery "
        r"rate of 5\%.": any(group.final and group.final.sign() for group in groups),
        f"It lacks {text.count(lost, 'run')} with no score.": lost,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
