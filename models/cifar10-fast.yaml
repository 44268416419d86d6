# CIFAR-10 in about a second on an H100. The net and the recipe are Keller Jordan's airbench94_muon
# (arXiv 2404.00498). That sums the loss over the batch, so for the mean its SGD rates are multiplied
# by 2000 here, and its weight decays divided.
input: [3, 32, 32]
classes: 10

blocks:
  stage:
    params: {width}
    layers:
      - conv: {name: conv1, channels: width, kernel: 3, padding: 1, bias: false}
      - max_pool: {kernel: 2}
      - batch_norm: {name: norm1, eps: 1e-12, momentum: 0.4}
      - gelu
      - conv: {name: conv2, channels: width, kernel: 3, padding: 1, bias: false}
      - batch_norm: {name: norm2, eps: 1e-12, momentum: 0.4}
      - gelu

layers:
  - conv: {name: whiten, channels: 24, kernel: 2}
  - gelu
  - stage: {name: stage1, width: 64}
  - stage: {name: stage2, width: 256}
  - stage: {name: stage3, width: 256}
  - max_pool: {kernel: 3}
  - flatten
  - linear: {name: head, features: classes, bias: false}
  - scale: {factor: 1 / 256}

train:
  epochs: 8
  batch: 2000
  label_smoothing: 0.2
  schedule: linear
  optimizer: muon
  lr: 0.24
  momentum: 0.6
  nesterov: true
  groups:
    - {match: stage*, kind: conv, init: identity}
    - {match: whiten.weight, init: whiten, frozen: true}
    - {kind: norm_weight, frozen: true}
    - {kind: [bias, norm_bias], lr: 106, momentum: 0.85, weight_decay: 3.77e-5}
    - {match: whiten.bias, epochs: 3}
    - {match: head, init: normal, lr: 1340, momentum: 0.85, weight_decay: 2.99e-6}
  loss_scale: 2048
  augment: {flip: alternate, shift: 2}
  test_augment: {flip: true, shift: 1}
  evaluate_every: 0
