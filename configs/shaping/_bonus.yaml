# What every bonus has. Each option after `form` belongs to one form.
scale: 1.0
gamma: null  # With this, or unless it is episodic, the term gets a value head of its own.
episodic: true
form: raw
anneal_share: 0.5  # anneal: the share of `steps` after which the bonus is gone
last: zero  # bampf: an episode's last potential, zero or decay
bound: 1.0  # bampf: the limit of the statistic, for a bonus with no potential of its own
delay: 10  # grm: steps until a bonus is repaid
center: true  # pbim: subtract the running mean of the bonus
