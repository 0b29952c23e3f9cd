"""Say whether a shaping changes the objective. `api.audit` is the way in."""
