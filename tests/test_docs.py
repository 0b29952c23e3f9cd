"""The manual's examples run. Commands in blocks marked `text` take long, so they are cut short."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from experiments.commands.sweep.plan import plan
from experiments.settings.composing import compose
from experiments.settings.defaults import options
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import flatten

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_OUTPUT = [ROOT / "README.md", ROOT / "docs" / "tutorial.md", ROOT / "docs" / "behaviours.md"]


def words_of(line):
    return shlex.split(re.sub("^(python run.py|shaping-lab) ", "", line), comments=True)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def named_file(code):
    """A block that begins with a file's name is that file."""
    return (match := re.match(r"# (\w+\.py)\n", code)) and match[1]


@pytest.fixture(autouse=True)
def files_of_the_guide(run):
    guide = ROOT / "docs" / "intrinsic.md"
    Path("bonus.py").write_text(blocks(guide, "python")[0])
    Path("disagreement.yaml").write_text(blocks(guide, "yaml")[0])


BRIEF = "steps=2048 eval.episodes=1 eval.every=0 eval.max_steps=20 audit.enabled=false"
LONG_COMMANDS = [
    line
    for page in PAGES
    for line in "".join(blocks(page, "text")).splitlines()
    if re.match(r"(python run.py|shaping-lab) (-m |init |\S+=)", line)
    and not re.search("FOLDER|NAME|mjlab", line)
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:sh|python)") and page not in WITH_OUTPUT[:2]],
    ids=lambda page: page.name,
)
def test_commands_and_code(run, page):
    Path("examples").symlink_to(ROOT / "examples")
    for code in blocks(page, "python"):
        file = "walk.py" if "class Walk" in code else "cars.py" if "def make(" in code else None
        file = file or named_file(code)
        Path(file).write_text(code) if file else exec(code, {"__name__": "example"})
    lines = "".join(blocks(page, "sh")).splitlines()
    for line in lines[page in WITH_OUTPUT :]:  # The first has a test of its own there.
        assert run(*words_of(line), status=3 if line.endswith("# exit 3") else 0).folder.is_dir()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [block for page in PAGES for block in blocks(page, "yaml")], ids=len)
def test_files_of_settings_train(run, settings):
    shutil.copy(ROOT / "examples/hopper.py", ".")
    Path("mine.py").write_text("from gymnasium import Wrapper as SensorNoise")
    Path("examples").symlink_to(ROOT / "examples")
    Path("smooth.py").write_text(blocks(ROOT / "docs/reward.md", "python")[0])
    Path("mine.yaml").write_text(settings)
    task = "env=gym env.id=Pendulum-v1" * (" id:" not in settings)
    assert run(f"config=mine.yaml {task} {BRIEF}").json("result.json")["status"] == "finished"


@pytest.mark.slow
@pytest.mark.parametrize("line", LONG_COMMANDS)
def test_long_commands_begin(run, line):
    """A sweep's jobs are all built, and a single run is trained briefly."""
    Path("examples").symlink_to(ROOT / "examples")
    Path("mine.yaml").write_text(blocks(ROOT / "README.md", "yaml")[0])
    words = words_of(line)
    if words[0] == "init":
        assert run(f"config={run(*words).folder} {BRIEF}").json("result.json")["status"] == "finished"
    elif words[0] == "-m":
        assert [checked(Settings, job.config) for job in plan(words[1:])[0]]
    else:
        words += ["n_envs=8", "agent.n_epochs=1"] * ("Breakout" in line)  # Atari's preset is for a GPU.
        assert run(*words, *BRIEF.split()).json("result.json")["status"] == "finished"


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_OUTPUT, ids=lambda page: page.name)
def test_the_page_shows_what_its_audit_prints(run, page):
    Path("examples").symlink_to(ROOT / "examples")
    pairs = re.findall(r"```sh\n(.*?)```[^`]*```text\n(.*?)```", page.read_text(), re.DOTALL)
    for command, shown in pairs:
        printed = run(
            *words_of(command), f"audit.train_steps={'null' if 'Repair' in shown else 0}", status=3
        ).out
        printed = re.sub(" wandb.mode=disabled| audit.train_steps=null", "", printed)
        # A trained agent's last digits depend on the processor.
        shown, printed = (re.sub(r"(then scores 0\.\d)\d+", r"\1", text) for text in (shown, printed))
        assert set(shown.splitlines()) <= set(printed.replace("shaping-lab", "python run.py").splitlines())
    assert pairs


@pytest.mark.slow
def test_the_tables_come_from_the_summaries():
    page = "".join(page.read_text() for page in PAGES)
    emptied = re.sub(r"(<!-- .+ -->\n)(\|.*\n)+", r"\1", page)
    assert runpy.run_path(str(ROOT / "examples/studies/tables.py"))["with_tables"](emptied) == page != emptied


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in re.findall(
                "^#+-(.*)", re.sub("[&,.?']", "", target.read_text().lower().replace(" ", "-")), re.MULTILINE
            )


def test_every_setting_and_term_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    keys = {
        key
        for env in options("env")
        for key, _ in flatten(compose([f"env={env}"]))
        if not key.startswith("agent.")
    }
    terms = compose([f"shaping=[{','.join(options('shaping'))}]"])["shaping"]
    names = {*keys, *terms, *(key for term in terms.values() for key in term)} - {"env.name", "_target_"}
    assert [name for name in names if not re.search(f"`{re.escape(name)}[`=:]", manual)] == []
