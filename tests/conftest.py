import builtins
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from experiments import cli

ROOT = Path(__file__).parent.parent
os.environ |= {"WANDB_ERROR_REPORTING": "false", "SDL_VIDEODRIVER": "offscreen", "SDL_AUDIODRIVER": "dummy"}
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture(autouse=True)
def no_account(tmp_path, monkeypatch):
    """No test can find a developer's W&B credentials."""
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ".account" / name))


class Cli:
    """Runs commands in a folder of their own, with no W&B and no fresh runs in an audit, unless asked."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    @staticmethod
    def _words(line, more):
        words = [*line.split(), *map(str, more)]
        quiet = words[0] not in ("benchmark", "--cfg", "--info") and not any(
            "wandb.mode" in word for word in words
        )
        untrained = words[0] == "audit" and not any("audit.train_steps" in word for word in words)
        return words + ["audit.train_steps=0"] * untrained + ["wandb.mode=disabled"] * quiet

    def __call__(self, line, *more, status=0):
        """In this process. The `folder` is the last line printed."""
        self._capsys.readouterr()
        code = cli.run(self._words(line, more))
        out, err = self._capsys.readouterr()
        assert code == status or (status is None and code in (0, 3)), out + err
        return self._outcome(out, err)

    def paste(self, command, *more, **options):
        """A whole command that the product printed."""
        program, first, *words = shlex.split(command)
        assert program == "shaping-lab"
        return self(first, *words, *more, **options)

    def start(self, line, *more, **options):
        command = [sys.executable, ROOT / "run.py", *self._words(line, more)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def apart(self, line, *more, status=0, **options):
        """In a new process."""
        return self.finish(self.start(line, *more, **options), status)

    def finish(self, process, status=0):
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
        assert process.returncode == status, out + err
        return self._outcome(out, err)

    def _outcome(self, out, err):
        folder = Path(out.splitlines()[-1]) if out else None
        return SimpleNamespace(out=out, err=err, folder=folder, json=lambda name: self.json(folder / name))

    @staticmethod
    def json(path):
        return json.loads(path.read_text())

    @staticmethod
    def metrics(run):
        return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]

    @staticmethod
    def weights(run):
        from stable_baselines3.common.save_util import load_from_zip_file

        return torch.cat(
            [x.flatten() for x in load_from_zip_file(run / "model.zip", device="cpu")[1]["policy"].values()]
        )

    def runs(self):
        return sorted(path.parent for path in self.folder.rglob("result.json"))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Cli(tmp_path, capsys)


@pytest.fixture
def make_task():
    from experiments.envs.catalog import build_task
    from experiments.settings.composing import compose
    from experiments.settings.schema import Settings, checked

    return lambda line: build_task(checked(Settings, compose(line.split())))


@pytest.fixture
def stop_at(monkeypatch):
    """As if SIGTERM came when training is at a given step."""
    from experiments.training.loop import _Trainer

    on_step = _Trainer._on_step

    def arrange(step):
        def stopping(self):
            if self.model.num_timesteps == step:
                signal.raise_signal(signal.SIGTERM)
            return on_step(self)

        monkeypatch.setattr(_Trainer, "_on_step", stopping)

    return arrange


@pytest.fixture(autouse=True)
def forget_users_modules(tmp_path, monkeypatch):
    """Tests give their own files the same names, and a clash of names leaves a guard on imports."""
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    yield
    for name, module in list(sys.modules.items()):
        if (
            str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path))
            and "user_file" not in name
        ):
            del sys.modules[name]


@pytest.fixture
def line(run):
    """Puts line.py in the working folder, and gives the words of a short run on it."""
    shutil.copy(ROOT / "tests" / "line.py", ".")
    return "env=gym env.id=line.py:Walk n_envs=2 steps=128 agent.n_steps=32 eval.episodes=4 eval.every=0"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    flags = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*flags.split(), "--no-first-run"]
        )


@pytest.fixture
def open_page(browser):
    """In a real browser, which may load nothing but the page. A narrow one is a phone's."""
    faults, contexts = [], []

    def is_foreign(url, file):
        return url.partition("?")[0] not in (
            path.absolute().as_uri() for path in (file, file.with_name("news.js"))
        )

    def visit(file, width):
        address, screen = file.absolute().as_uri(), {"width": width, "height": 800}
        contexts.append(browser.new_context(offline=True, viewport=screen, has_touch=width < 700))
        page = contexts[-1].new_page()
        page.on("request", lambda request: is_foreign(request.url, file) and faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def quirks(run):
    """Puts quirks.py in the working folder."""
    shutil.copy(ROOT / "tests" / "quirks.py", ".")
