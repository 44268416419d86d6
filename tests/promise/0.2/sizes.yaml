# Regression, on images that are resized.
input: [3, 12, 12]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - mish
  - global_avg_pool
  - flatten
  - layer_norm
  - linear: {features: classes}
data: {interpolation: bicubic}
train:
  epochs: 4
  batch: 6
  lr: 0.05
  momentum: 0.5
  precision: f32
