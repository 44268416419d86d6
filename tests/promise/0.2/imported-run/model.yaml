base: base.onnx
input: [3, 10, 12]
classes: [dark, light]
data: {mean: [0], std: [1]}
train:
  epochs: 4
  batch: 6
  lr: 0.01
  seed: 0
  init: pytorch
  optimizer: adamw
  momentum: 0
  nesterov: false
  betas: [0.9, 0.999]
  eps: 1e-08
  weight_decay: 0
  accumulate: 1
  loss: cross_entropy
  label_smoothing: 0
  schedule: cosine
  warmup: 0.1
  gamma: 0.1
  shuffle: true
  augment: {flip: false, shift: 0, cutout: 0}
  test_augment: {flip: false, shift: 0}
  evaluate_every: 1
  precision: f32
  recompute: false
  deterministic: false
