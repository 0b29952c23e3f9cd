# The settings of `tune`, each typed as tune.NAME=VALUE.
trials: 20  # with search=reward, the budget in full runs
seeds: 3  # for each trial
fresh_seeds: 5  # on which the winner runs again
objective: final  # or auc: the mean of the evaluations over training
prune: true  # after each seed, drop a trial that is below the median
jobs: null  # trials at a time; null is one for each core, up to a fifth of the trials

# For search=reward.
fixed: []  # terms that keep their written scale and form
ranges: {}  # NAME: [least, most], as factors on the written scale
train: null  # file.py:name of your own trainer
drop_each: false  # measure each term's worth on fresh seeds, where it is otherwise estimated
