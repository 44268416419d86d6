# LeNet-5 with max pooling, trained on one image at a time.
input: [3, 32, 32]
classes: 10

layers:
  - conv: {channels: 6, kernel: 5}
  - tanh
  - max_pool: {kernel: 2}
  - conv: {channels: 16, kernel: 5}
  - tanh
  - max_pool: {kernel: 2}
  - flatten
  - linear: {features: 120}
  - tanh
  - linear: {features: 84}
  - tanh
  - linear: {features: classes}

train:
  epochs: 1
  batch: 1
  lr: 0.005
  schedule: linear
  precision: tf32
