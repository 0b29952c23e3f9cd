"""The tasks, and the engines that run many envs of each."""
