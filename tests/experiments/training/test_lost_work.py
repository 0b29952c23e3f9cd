"""However a run ends, what it learned is kept."""

import pickle
import re
import signal

import pytest
import torch

from experiments.storage import run_folder
from experiments.training import checkpoint, loop, stopping

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quirks")]
RUN = (
    "env=gym env.id=quirks.py:Mishap n_envs=2 agent.n_steps=32 steps=1024 eval.every=0 eval.episodes=2 "
    "audit.enabled=false resume=true"
)


def assert_resumes(run, monkeypatch, line, at_least=384):
    monkeypatch.delenv("MISHAP", raising=False)
    (folder,) = run.runs()
    assert (folder / "model.zip").exists()
    done = run(line)
    assert int(re.search(r"Resuming from step ([\d,]+)", done.out)[1].replace(",", "")) >= at_least
    assert (done.folder, done.json("result.json")["status"]) == (folder, "finished")
    steps = [row["env_step"] for row in run.metrics(folder)]
    assert steps == sorted(set(steps))


@pytest.mark.parametrize(
    ("mishap", "more", "status"),
    [
        ("raise", "", "failed"),
        ("raise", "agent=dqn agent.n_steps=3", "failed"),
        ("exit", "", "failed"),
        ("nan", "", "failed"),
        ("nan_info", "limits.one.fn=info.one limits.one.max=2", "failed"),
        ("nan_info", "shaping=[one] shaping.one.fn=info.one shaping.one.form=pbim", "failed"),
        ("SIGSEGV", "env.processes=1", "failed"),
        ("SIGHUP", "", "interrupted"),
        ("SIGXCPU", "", "interrupted"),
        ("hang", "", "interrupted"),
    ],
)
@pytest.mark.filterwarnings("ignore:pbim repays")
def test_a_run_that_breaks_off_keeps_a_checkpoint(run, monkeypatch, request, mishap, more, status):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, a run rightly ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    monkeypatch.setattr(stopping, "_GRACE", 0.5)
    monkeypatch.setenv("MISHAP", mishap)
    run(f"{RUN} {more}", status=1)
    assert run.json(run.runs()[0] / "result.json")["status"] == status
    assert_resumes(run, monkeypatch, f"{RUN} {more}")


def test_a_crash_in_an_evaluation_during_training_keeps_a_checkpoint(run, monkeypatch):
    monkeypatch.setenv("MISHAP", "raise")
    monkeypatch.setenv("IN_EVALUATION", "1")
    run(f"{RUN} eval.every=512", status=1)
    assert_resumes(run, monkeypatch, f"{RUN} eval.every=512", at_least=512)


def test_a_hang_in_native_code_ends_on_sigterm_with_a_checkpoint(run, monkeypatch):
    monkeypatch.setenv("MISHAP", "native_hang")
    process = run.start(RUN)
    assert "hanging\n" in iter(process.stdout.readline, "")
    process.terminate()
    run.finish(process, status=1)
    assert run.json(run.runs()[0] / "result.json")["status"] == "interrupted"
    assert_resumes(run, monkeypatch, RUN)


def test_a_simulator_that_hangs_in_close_too_ends_with_a_checkpoint(run, monkeypatch):
    monkeypatch.setenv("MISHAP", "hang_for_good")
    run.apart(RUN, status=1)
    assert_resumes(run, monkeypatch, RUN)


def test_a_simulators_own_broken_pipe_is_reported(run, monkeypatch):
    monkeypatch.setenv("MISHAP", "socket")
    assert "the simulator's socket closed" in run(RUN, status=1).err


def test_a_closed_pipe_keeps_a_checkpoint(run, monkeypatch):
    line = f"{RUN} steps=40000"
    process = run.start(line)
    assert any("%" in text for text in iter(process.stdout.readline, ""))
    process.stdout.close()
    assert process.wait(60) == 1
    with process.stderr:
        assert "Traceback" not in process.stderr.read()
    assert_resumes(run, monkeypatch, line, at_least=4000)


@pytest.mark.parametrize("has_checkpoint", [True, False], ids=["today", "an earlier release"])
def test_a_run_that_was_killed_in_its_final_evaluation_is_only_evaluated(run, monkeypatch, has_checkpoint):
    whole = run(f"{RUN} out=whole")
    monkeypatch.setenv("IN_EVALUATION", "1")
    monkeypatch.setenv("MISHAP", "SIGKILL")
    run.apart(f"{RUN} out=killed", status=-signal.SIGKILL)
    monkeypatch.delenv("MISHAP")
    (model,) = run.folder.glob("killed/*/model.zip")
    before = model.read_bytes()
    if not has_checkpoint:
        model.with_name(checkpoint.NAME).unlink()
    monkeypatch.setattr(loop._Trainer, "_learn", None)
    done = run(f"{RUN} out=killed")
    assert model.read_bytes() == before
    assert done.json("result.json")["eval"] == whole.json("result.json")["eval"]
    rows, expected = run.metrics(done.folder), run.metrics(whole.folder)
    assert [row["env_step"] for row in rows] == [row["env_step"] for row in expected]
    assert ("train/base_return" in rows[-1]) == has_checkpoint


def test_a_model_is_never_replaced_by_a_less_trained_one(run, stop_at):
    stop_at(900)
    folder = run(RUN, status=1).folder
    before = (folder / "model.zip").read_bytes()
    (folder / checkpoint.NAME).unlink()
    stop_at(200)
    assert run(RUN, status=1).json("result.json")["steps"] == 200
    assert (folder / "model.zip").read_bytes() == before


@pytest.mark.parametrize(("more", "saves"), [("", True), ("checkpoint.every=0", False)])
def test_checkpoints_also_come_by_the_clock(run, monkeypatch, more, saves):
    steps, save = [], checkpoint.save
    monkeypatch.setattr(
        checkpoint, "save", lambda *given: steps.append(given[1].model.num_timesteps) or save(*given)
    )
    monkeypatch.setattr(loop, "_SHORTEST_PAUSE", 0)
    run(f"{RUN} {more}")
    assert (steps[0] < 1024) == saves


def test_a_gpus_checkpoint_resumes_without_one(run, monkeypatch, stop_at):
    """Its tensors are tagged as a GPU's, and its terms name that device."""
    line = f"{RUN} shaping=rnd"
    stop_at(600)
    folder = run(line, status=1).folder
    state = pickle.loads((folder / checkpoint.NAME).read_bytes())
    state["terms"]["rnd"]["potential"]["term"]["inputs"]["_device"] = "cuda"
    state["terms"]["rnd"]["potential"]["term"]["context"]["device"] = "cuda"
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        (folder / checkpoint.NAME).write_bytes(pickle.dumps(state))
    if not torch.cuda.is_available():
        with pytest.raises(RuntimeError, match="CUDA"):
            pickle.loads((folder / checkpoint.NAME).read_bytes())
    assert "Resuming from step 600" in run(line).out


def test_a_sweep_that_is_stopped_while_it_lays_out_its_jobs_resumes_with_all(run, monkeypatch):
    create, made = run_folder.create_run, []

    def create_two(*arguments):
        if len(made) == 2:
            raise KeyboardInterrupt
        made.append(create(*arguments))
        return made[-1]

    with monkeypatch.context() as patch:
        patch.setattr(run_folder, "create_run", create_two)
        run(f"-m {RUN} steps=64 seed=range(4)", status=1)
    (run.folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "4 finished." in run(f"resume={made[0].parent}").out
    assert sorted(run.json(folder / "result.json")["status"] for folder in run.runs()) == ["finished"] * 4


@pytest.mark.parametrize("command", ["audit", "evaluate quirks.py:first", "train"])
def test_an_out_that_cannot_be_written_is_refused_before_any_work(run, monkeypatch, command):
    monkeypatch.setenv("MISHAP", "raise")
    monkeypatch.setenv("IN_EVALUATION", "1")
    refused = run(f"{command} env=gym env.id=quirks.py:Mishap out=quirks.py/runs", status=2)
    assert ("cannot be written" in refused.err, refused.out) == (True, "")
