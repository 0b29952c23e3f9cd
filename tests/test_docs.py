"""The docs' short commands run. Blocks marked `sh` or `python` are short; those marked `text` are not."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from experiments.settings.composing import compose, flatten, options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_OUTPUT = [ROOT / "README.md", ROOT / "docs" / "tutorial.md"]


def words_of(line):
    return shlex.split(re.sub("^(python run.py|shaping-lab) ", "", line), comments=True)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:sh|python)") and page not in WITH_OUTPUT],
    ids=lambda page: page.name,
)
def test_commands_and_code(run, page):
    for code in blocks(page, "python"):
        Path("walk.py").write_text(code) if "class Walk" in code else exec(code, {"__name__": "example"})
    for line in "".join(blocks(page, "sh")).splitlines():
        assert run(*words_of(line), status=3 if line.endswith("# exit 3") else 0).folder.is_dir()


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_OUTPUT, ids=lambda page: page.name)
def test_the_page_shows_what_its_audit_prints(run, page):
    (command,) = blocks(page, "sh")
    printed = run(*words_of(command), status=3).out
    (shown,) = [block for block in blocks(page, "text") if block.startswith("changed")]
    assert set(shown.splitlines()) <= set(printed.splitlines())


@pytest.mark.slow
def test_the_tables_come_from_the_summaries():
    page = "".join(page.read_text() for page in PAGES)
    emptied = re.sub(r"(<!-- .+ -->\n)(\|.*\n)+", r"\1", page)
    assert runpy.run_path(str(ROOT / "docs" / "tables.py"))["with_tables"](emptied) == page != emptied


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in re.findall(
                "^#+-(.*)", re.sub("[&,.?]", "", target.read_text().lower().replace(" ", "-")), re.MULTILINE
            )


def test_every_setting_and_term_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    keys = {
        key
        for env in options("env")
        for key, _ in flatten(compose({"env": env}))
        if not key.startswith("agent.")
    }
    terms = compose({"shaping": [name for name in options("shaping") if name != "none"]})["shaping"]
    names = {*keys, *terms, *(key for term in terms.values() for key in term)} - {"env.name", "_target_"}
    assert [name for name in names if f"`{name}" not in manual] == []
