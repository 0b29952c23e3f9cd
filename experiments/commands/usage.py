"""The text of `--help`, for the program and for each subcommand."""

import textwrap

from experiments.display import program
from experiments.settings.defaults import options

_OVERVIEW = """\
Does this reward shaping help, and did it change the objective?

Usage: {me} [COMMAND] [KEY=VALUE ...]

  {me} shaping=potential env=minigrid            train and evaluate one run
  {me} -m shaping=none,potential seed='range(10)' out=runs/doorkey
  {me} -m study=doorkey                          a sweep, or a shipped study
  {me} compare runs/doorkey                      rank the runs below a folder
  {me} audit shaping=arbitrary                   look for reward hacking, before training
  {me} init env=gym env.id=Hopper-v5             write a starter file for a simulator
  {me} evaluate RUN                              evaluate a saved run again
  {me} solve env=caterpillar                     solve a Bayes-adaptive task
  {me} tune search=ppo tune.trials=20            search hyperparameters or reward weights
  {me} dashboard wandb.entity=TEAM               build the W&B workspace
  {me} benchmark                                 measure speed and memory
  {me} --cfg job env=mountaincar                 print the settings of a run

{groups}

`{me} COMMAND --help` gives a command's own settings, and docs/settings.md has them all.
Exit status: 0 done, 1 a run failed, 2 bad input, 3 the audit found a fault or could not clear the reward."""

_COMMANDS = {
    "train": """\
Train an agent on the shaped reward, and evaluate it on the base reward.

Usage: {me} [train] [KEY=VALUE ...]
       {me} -m KEY=A,B ...                       a sweep over every combination

  env=minigrid env.id=MiniGrid-Empty-5x5-v0      the task; env=gym takes any Gymnasium id
  agent=dqn agent.learning_rate=1e-3             the agent, and Stable-Baselines3's arguments
  shaping=[potential,count]                      the terms that are added to the reward
  shaping.potential.fn=my.py:phi                 your own potential
  shaping.rnd.scale=0.01 shaping.rnd.form=grm    a term's weight, and raw|advice|anneal|bampf|pbim|grm
  reward.form=advice                             every term guides the agent, and then fades
  limits.heat.fn=info.heat limits.heat.max=2     a constraint
  gamma=0.99 seed=0 steps=1e6 n_envs=64 device=auto|cpu|cuda
  eval.every=10000 eval.episodes=100 wandb.mode=auto|online|offline|disabled
  out=runs label=NAME config=FILE resume=true|FOLDER
  init_from=RUN                                  start from another run's agent and terms
  resume=FOLDER steps=2e6                        train a run, or a whole sweep, further

{groups}

More: docs/settings.md, docs/sweeps.md""",
    "audit": """\
Find out whether a reward can be exploited, and which term is to blame.

Usage: {me} audit [RUN ...] [KEY=VALUE ...]

It takes the settings of `train`, or those of the first RUN, whose agent then gets a diagnosis.

  audit.search_steps=200000       the search's budget in env steps; 0 makes no search
  audit.train_steps=200000        the length of its fresh runs with your agent; 0 makes none, and no repair
  audit.policies.NAME=POLICY      a run's folder, model.zip or file.py:name, for the table
  audit.levels=3                  how many MiniGrid levels are solved exactly
  audit.fail_on=answer|verdict|exploit

The answer is safe, exploit, no_exploit_found or unknown. Exit status 3 means that it did not pass.
More: docs/audit.md""",
    "compare": """\
Rank the runs below some folders, test each variant against `none`, and write report.html.

Usage: {me} compare FOLDER ... [KEY=VALUE ...]

  watch=true                      keep the table and the page current until the sweep ends
  baseline=VARIANT                what the others are tested against
  metric=success_rate             any logged metric, in the base return's place
  overlay=false                   a panel for each variant, in the PNG and PDF files
  threshold=0.9                   the score for "steps to threshold"
  figures=false                   write no PNG or PDF files
  out=runs                        where the report's folder goes

More: docs/compare.md""",
    "evaluate": """\
Score a policy on the base reward, make a video of its first episode, and draw maps of its visits and terms.

Usage: {me} evaluate RUN [eval.KEY=VALUE env.KEY=VALUE seed=N device=cpu out=runs]
       {me} evaluate model.zip[+vecnormalize.pkl] env=gym env.id=ID [KEY=VALUE ...]
       {me} evaluate file.py:name env=gym env.id=ID [KEY=VALUE ...]

  eval.episodes=100 eval.deterministic=false eval.max_steps=1000
  env.position=[0,1]              the x and y of the maps; MiniGrid and MountainCar have their own

More: docs/metrics.md""",
    "init": """\
Find the terms of a simulator's reward in its `info`, and write them to reward.yaml.

Usage: {me} init env=gym env.id=ID [env.kwargs.NAME=VALUE ...]
       {me} init env=batched env.make=file.py:name
       {me} init env=envpool env.id=ID

More: docs/reward.md""",
    "solve": """\
Solve a Bayes-adaptive task exactly, and say what a shaping does to a learner's regret on it.

Usage: {me} solve env=caterpillar|bandit|hint_bandit|bamdp [shaping=NAME] [KEY=VALUE ...]

  gamma=0.95 audit.max_states=200000 env.file=FILE

More: docs/bayes.md""",
    "tune": """\
Search hyperparameters, or the reward's weights, for the best base return.

Usage: {me} tune [search=reward|NAME|FILE] [KEY=VALUE ...]

It takes the settings of `train`, and these:

  tune.trials=20 tune.seeds=3 tune.fresh_seeds=5 tune.jobs=4
  tune.objective=final|auc|success_rate
  tune.fixed=[TERM] tune.ranges.TERM=[0.5,4]     with search=reward: what may not change, or how far
  tune.train=file.py:name                        your own trainer
  resume=true|FOLDER

More: docs/tuning.md""",
    "dashboard": """\
Build a Weights & Biases workspace for this project's metrics.

Usage: {me} dashboard wandb.entity=TEAM [wandb.project=NAME] [shaping=NAME]

More: docs/compare.md""",
    "benchmark": """\
Measure speed and memory on this machine, beside Stable-Baselines3.

Usage: {me} benchmark [only=[engine,ppo,dqn]] [size=0.5] [against=CHECKOUT] [out=runs]

More: docs/performance.md""",
}


def usage(command: str | None) -> str:
    lines = (
        f"{group + ':':9}{', '.join(options(group))}"
        for group in ("env", "agent", "shaping", "study", "search")
    )
    groups = "\n".join(textwrap.fill(line, 105, subsequent_indent=" " * 9) for line in lines)
    return _COMMANDS.get(command or "", _OVERVIEW).format(me=program(), groups=groups)
