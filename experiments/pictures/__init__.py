"""Videos of episodes, and maps of where an agent goes and what its terms give there."""
