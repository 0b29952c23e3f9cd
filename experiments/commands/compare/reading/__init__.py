"""From folders to runs, and from runs to variants."""
