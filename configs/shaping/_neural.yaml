key: null
learning_rate: 1.0e-3
width: 64
features: 32
update_every: 512
batch_size: 128
normalize: true
on_images: small  # The presets of tasks that may have images choose paper.
