# Several labels, with an average of the weights and with colour jitter.
input: [3, 16, 16]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - hardswish
  - global_avg_pool
  - flatten
  - linear: {features: classes}
train:
  epochs: 4
  batch: 6
  lr: 0.1
  momentum: 0.5
  precision: f32
  ema: 0.8
  augment: {flip: true, color: {brightness: 0.2, saturation: 0.2}}
