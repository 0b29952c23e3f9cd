# ale-py's threaded emulator. `id` is that of ALE/Pong-v5, with or without ALE/.
name: atari
id: Pong-v5
kwargs: {reward_clipping: true}  # In training only.
