# What every term has.
form: null  # A potential has none, unless it is advice.
gamma: null  # With this, or unless it is episodic, the term gets a value head of its own.
episodic: true
