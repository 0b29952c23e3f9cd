"""No command leaves a process behind, or holds what nobody looks at."""

import signal
import time
import tracemalloc
from pathlib import Path

import psutil
import pytest
from forked import until

from experiments import display
from experiments.training import checkpoint

pytestmark = pytest.mark.slow
BONUS = "shaping=[left] shaping.left.fn=info.left"


def alive(pids):
    running = (each for each in psutil.process_iter(["status"]) if each.pid in pids)
    return [each for each in running if each.info["status"] != psutil.STATUS_ZOMBIE]


def servers():
    return set(map(int, Path("pids").read_text().split()))


@pytest.mark.parametrize("words", ["env.processes=2", "-m seed=0,1"])
def test_a_simulators_own_processes_end_with_the_command(run, line, words):
    run.apart(f"{line} env.id=line.py:Server audit.enabled=false {words}")
    assert len(servers()) > 4 and not alive(servers())


@pytest.mark.parametrize(
    ("verb", "number"),
    [
        ("audit audit.search_steps=1e8", signal.SIGTERM),
        ("audit audit.search_steps=1e8", signal.SIGKILL),
        (
            # The range keeps the term raw. As advice it would be safe, with no search.
            "tune search=reward steps=64 agent.n_steps=32 n_envs=1 tune.trials=4 tune.ranges.left=[1,2] "
            "audit.search_steps=1e8",
            signal.SIGINT,
        ),
    ],
)
def test_a_search_that_is_ended_leaves_nothing(run, line, verb, number):
    process = run.start(f"{verb.split()[0]} {line} {BONUS} env.id=line.py:Server", *verb.split()[1:])

    def is_searching():
        logs = (log.read_text() for log in run.folder.rglob("log.txt"))
        return "for an exploit" in ("".join(logs) if "tune" in verb else process.stdout.readline())

    until(is_searching)
    pids = {each.pid for each in psutil.Process(process.pid).children(recursive=True)}
    process.send_signal(number)
    process.wait(60)
    if number == signal.SIGKILL:
        until(lambda: not alive(pids | servers()), 20)
    assert not alive(pids | servers())


def test_ctrl_c_that_also_ends_the_simulators_server_loses_nothing(run, line, monkeypatch):
    save = checkpoint.save
    monkeypatch.setattr(checkpoint, "save", lambda *given: (save(*given), Path("stop").touch()))
    run(f"{line} env.id=line.py:Fragile steps=999 checkpoint.every=100", status=1)
    assert run.json(run.runs()[0] / "result.json")["status"] == "interrupted"


@pytest.mark.parametrize("verb", ["audit", "evaluate"])
def test_frames_are_not_kept(run, line, verb):
    line += f" {BONUS} env.id=line.py:Camera"
    small = (
        "agent.policy=MlpPolicy agent.policy_kwargs.net_arch=[] steps=4 eval.episodes=1 audit.enabled=false"
    )
    words = (
        [f"audit {line} audit.search_steps=0"]
        if verb == "audit"
        else ["evaluate", run(f"{line} {small}").folder]
    )
    tracemalloc.start()
    run(*words, status=3 * (verb == "audit"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # The audit's frames alone would take 216 MB.


def test_a_checkpoint_holds_only_the_filled_part_of_the_buffer(run, line, stop_at):
    stop_at(124)
    words = (
        "env.id=line.py:Wide agent=sac agent.n_steps=1 agent.policy_kwargs.net_arch=[8] steps=140 resume=true"
    )
    folder = run(
        f"{line} {words} {BONUS} shaping.left.form=anneal shaping.left.anneal_share=1", status=1
    ).folder
    assert (folder / checkpoint.NAME).stat().st_size < 500_000
    assert run(f"resume={folder}").json("result.json")["steps"] == 140


def test_long_checks_say_that_they_are_going_on(run, line, monkeypatch):
    monkeypatch.setattr(display, "_FIRST_WORD", 0.05)
    done = run(f"audit {line} {BONUS} env.id=line.py:Slow audit.search_steps=0", status=3)
    assert done.out.startswith("Checking the reward")
    with display.progress(1000) as show:
        time.sleep(0.06)
        show(1, "slow")
    assert "1 steps" in run._capsys.readouterr().out
