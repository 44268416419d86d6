# The layers of Keller Jordan's CIFAR-10 speed record (arXiv 2404.00498), trained with plain SGD.
input: [3, 32, 32]
classes: 10

layers:
  - conv: {channels: 24, kernel: 2}
  - gelu

  - conv: {channels: 64, kernel: 3, padding: 1, bias: false}
  - max_pool: {kernel: 2}
  - batch_norm
  - gelu
  - conv: {channels: 64, kernel: 3, padding: 1, bias: false}
  - batch_norm
  - gelu

  - conv: {channels: 256, kernel: 3, padding: 1, bias: false}
  - max_pool: {kernel: 2}
  - batch_norm
  - gelu
  - conv: {channels: 256, kernel: 3, padding: 1, bias: false}
  - batch_norm
  - gelu

  - conv: {channels: 256, kernel: 3, padding: 1, bias: false}
  - max_pool: {kernel: 2}
  - batch_norm
  - gelu
  - conv: {channels: 256, kernel: 3, padding: 1, bias: false}
  - batch_norm
  - gelu

  - max_pool: {kernel: 3}
  - flatten
  - linear: {features: classes, bias: false}

train:
  epochs: 20
  batch: 512
  lr: 0.1
  momentum: 0.9
  nesterov: true
  weight_decay: 2e-3
  label_smoothing: 0.2
  schedule: linear
  warmup: 0.2
  augment: {flip: true, shift: 2}
