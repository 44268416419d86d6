# The keys that release 0.2.0 added. Its data has transparency, duplicates and no test split.
input: [3, 4, 4]
classes: [faint, bold]
layers:
  - conv: {channels: 2, kernel: 3, bias: false}
  - batch_norm
  - tanh
  - flatten
  - linear: {features: classes}
data: {background: [40, 120, 200]}
train:
  epochs: 3
  batch: 8
  lr: 0.1
  seed: 3
  momentum: 0.5
  accumulate: 2
  class_weights: [1, 3]
  precision: f32
