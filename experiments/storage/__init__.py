"""Where results go: the run folder, and its mirrors."""
