"""The quick suite's one pass through the main commands."""

RUN = "env.id=MiniGrid-Empty-5x5-v0 shaping=[potential,count] steps=8192 eval.every=0 eval.episodes=5"


def test_a_run_trains_and_resumes(run, stop_at):
    stop_at(4096)
    run(f"{RUN} resume=true", status=1)
    done = run(f"{RUN} resume=true")
    result = done.json("result.json")
    assert (result["status"], result["steps"], result["verdict"]) == ("finished", 8192, "fades")
    assert run.runs() == [done.folder]


def test_the_audit_finds_a_loop(run):
    line = "audit env.id=MiniGrid-Empty-5x5-v0 shaping=arbitrary shaping.arbitrary.scale=0.06"
    report = run(line, status=3).json("audit.json")
    assert (report["answer"], report["witness"]["exploit"]["base_return"]) == ("exploit", 0)
