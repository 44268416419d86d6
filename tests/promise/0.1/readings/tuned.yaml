# Starts from pets-run. Release 0.1.0 went on changing the statistics of the frozen batch norm.
input: [3, 4, 4]
layers:
  - conv: {name: stem, channels: 3, kernel: 3, bias: false}
  - batch_norm: {name: norm, momentum: 0.5}
  - tanh
  - flatten
  - linear: {features: classes}
train: {epochs: 4, batch: 6, lr: 0.2, precision: f32, groups: [{match: [stem, norm], frozen: true}]}
