import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "Dockerfile").read_text().splitlines()
COPIED = [name for line in DOCKERFILE if line.startswith("COPY") for name in line.split()[1:-1]]


def test_the_dockerfile_is_clean_and_not_root():
    subprocess.run([Path(sysconfig.get_path("scripts")) / "hadolint", ROOT / "Dockerfile"], check=True)
    assert [line for line in DOCKERFILE if line.startswith("USER")] == ["USER 1000"]
    assert not [line for line in DOCKERFILE if "/home/" in line or "/root/" in line]


@pytest.mark.slow
def test_what_the_dockerfile_copies_installs_a_command_that_runs_from_any_folder(tmp_path):
    source, target, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    source.mkdir()
    for name in COPIED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", target, source], check=True)
    shutil.rmtree(source)
    for package in ("agents", "configs"):  # A user's own must not shadow the installed ones.
        (elsewhere / package).mkdir(parents=True)
        (elsewhere / package / "__init__.py").write_text("raise RuntimeError")

    # -S leaves out the editable install of this checkout.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), *site.getsitepackages()])}
    command = [sys.executable, "-S", target / "bin" / "shaping-lab"]
    words = ["shaping=potential", "env=mountaincar", "steps=2048", "wandb.mode=disabled"]
    subprocess.run([*command, *words], cwd=elsewhere, env=env, check=True)
    subprocess.run([*command, "compare", "runs", "figures=false"], cwd=elsewhere, env=env, check=True)
    assert json.loads(next(elsewhere.rglob("summary.json")).read_text())["groups"][0]["n"] == 1
    shutil.copytree(ROOT / "examples", elsewhere / "examples")
    small = [
        "steps=1024",
        "n_envs=1",
        "eval.episodes=1",
        "audit.enabled=false",
        "wandb.mode=disabled",
        "out=own",
    ]
    files = ",".join(f"examples/{name}.yaml" for name in ("hopper", "lunar_lander", "point_maze"))
    subprocess.run([*command, "-m", f"config={files}", *small], cwd=elsewhere, env=env, check=True)
    assert len(list(elsewhere.glob("own/*/*/model.zip"))) == 3
    shipped = {path.relative_to(ROOT) for path in (ROOT / "configs").rglob("*.yaml")}
    assert {path.relative_to(target) for path in target.rglob("*.yaml")} == shipped


@pytest.mark.slow
@pytest.mark.parametrize("module", ["shaping.auditing.api", "agents"])
def test_it_imports_where_numba_can_write_no_cache(module):
    # With only this locator and no folder given, Numba finds no place, as in a read-only installation.
    env = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", f"import {module}"], cwd=ROOT, env=env, check=True)


@pytest.mark.slow
def test_writing_a_term_loads_neither_torch_nor_numba():
    code = "import sys; from shaping import PotentialShaping, Step, Bonus, ShapedVectorEnv, with_form; "
    code += "sys.exit(len({'torch', 'numba'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
