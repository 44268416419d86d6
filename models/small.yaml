# Three convolutions and two linear layers: a good first try on small images.
input: [3, 32, 32]
classes: 10

layers:
  - conv: {channels: 32, kernel: 3, padding: 1}
  - relu
  - max_pool: {kernel: 2}
  - conv: {channels: 64, kernel: 3, padding: 1}
  - relu
  - max_pool: {kernel: 2}
  - conv: {channels: 128, kernel: 3, padding: 1}
  - relu
  - max_pool: {kernel: 2}
  - flatten
  - dropout: {p: 0.5}
  - linear: {features: 256}
  - relu
  - linear: {features: classes}

train:
  epochs: 10
  batch: 128
  lr: 0.05
  momentum: 0.9
  weight_decay: 5e-4
  schedule: linear
  augment: {flip: true}
