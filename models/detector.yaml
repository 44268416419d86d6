# A one-stage detector without anchors: a residual backbone, a feature pyramid with a path down and
# a path back up (PANet; Liu et al., 2018), and a head with separate branches for boxes and classes
# (YOLOX; Ge et al., 2021). The sides of its input should be multiples of 32.
#
# To change its size, set blocks.unit.params.width or blocks.stage.params.depth.
task: detect
input: [3, 640, 640]
classes: 80

blocks:
  unit:
    params: {size, kernel: 3, stride: 1, width: 16}
    layers:
      - conv: {channels: size * width, kernel: kernel, stride: stride, padding: (kernel - 1) / 2,
               bias: false}
      - batch_norm
      - silu
  residual:
    params: {size}
    layers:
      - unit: {size: size / 2, kernel: 1}
      - unit: {name: main, size: size}
      - add: {from: [main, input]}
  stage:
    params: {size, count: 1, kernel: 3, stride: 2, depth: 1}
    layers:
      - unit: {size: size, kernel: kernel, stride: stride}
      - residual: {size: size, repeat: count * depth}
  # Pools of growing reach show each point the whole of a large object (He et al., 2014).
  context:
    params: {size}
    layers:
      - unit: {name: a, size: size / 2, kernel: 1}
      - max_pool: {name: b, kernel: 5, stride: 1, padding: 2}
      - max_pool: {name: c, kernel: 5, stride: 1, padding: 2}
      - max_pool: {name: d, kernel: 5, stride: 1, padding: 2}
      - concat: {from: [a, b, c, d]}
      - unit: {size: size, kernel: 1}
  head:
    layers:
      - unit: {name: shared, size: 4}
      - unit: {size: 4}
      - conv: {name: box, channels: 4, kernel: 1}
      - unit: {from: shared, size: 6, kernel: 1}
      - conv: {name: scores, channels: classes, kernel: 1}
      - concat: {from: [box, scores]}

layers:
  - unit: {name: stem, size: 1, stride: 2}
  - stage: {name: down4, size: 2}
  - stage: {name: down8, size: 4, count: 2}
  - stage: {name: down16, size: 8, count: 2}
  - stage: {name: down32, size: 16, count: 2}
  - context: {name: top, size: 16}
  - resize_like: {name: grow16, from: [top, down16]}
  - concat: {from: [grow16, down16]}
  - stage: {name: middle, size: 8, kernel: 1, stride: 1}
  - resize_like: {name: grow8, from: [middle, down8]}
  - concat: {from: [grow8, down8]}
  - stage: {name: small, size: 4, kernel: 1, stride: 1}
  - unit: {name: shrink16, size: 4, stride: 2}
  - concat: {from: [shrink16, middle]}
  - stage: {name: medium, size: 8, kernel: 1, stride: 1}
  - unit: {name: shrink32, size: 8, stride: 2}
  - concat: {from: [shrink32, top]}
  - stage: {name: large, size: 16, count: 2, kernel: 1, stride: 1}
  - head: {name: head8, from: small}
  - head: {name: head16, from: medium}
  - head: {name: head32, from: large}
  - detect: {from: [head8, head16, head32]}

# With --backbone, these take the place of the layers above, after the classifier's own.
backbone_layers:
  - context: {name: top, from: stride32, size: 16}
  - resize_like: {name: grow16, from: [top, stride16]}
  - concat: {from: [grow16, stride16]}
  - stage: {name: middle, size: 8, kernel: 1, stride: 1}
  - resize_like: {name: grow8, from: [middle, stride8]}
  - concat: {from: [grow8, stride8]}
  - stage: {name: small, size: 4, kernel: 1, stride: 1}
  - unit: {name: down16, size: 4, stride: 2}
  - resize_like: {name: shrink16, from: [down16, middle]}
  - concat: {from: [shrink16, middle]}
  - stage: {name: medium, size: 8, kernel: 1, stride: 1}
  - unit: {name: down32, size: 8, stride: 2}
  - resize_like: {name: shrink32, from: [down32, top]}
  - concat: {from: [shrink32, top]}
  - stage: {name: large, size: 16, count: 2, kernel: 1, stride: 1}
  - head: {name: head8, from: small}
  - head: {name: head16, from: medium}
  - head: {name: head32, from: large}
  - detect: {from: [head8, head16, head32]}

train:
  epochs: 150
  batch: 16
  optimizer: adamw
  lr: 0.003
  weight_decay: 0.05
  schedule: cosine
  warmup: 0.05
  clip_norm: 10
  ema: 0.999
  groups:
    - {kind: [bias, norm_weight, norm_bias], weight_decay: 0}
  augment:
    flip: true
    mosaic: 0.8
    scale: [0.6, 1.5]
    color: {brightness: 0.3, contrast: 0.2, saturation: 0.4, hue: 0.015}
