# What every potential has.
gamma: null  # With this, or unless it is episodic, the term gets a value head of its own.
episodic: true
form: null  # Or advice.
