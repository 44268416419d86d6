# A VGG with batch norm whose widths suit no vector unit and no tensor core.
input: [3, 64, 64]
classes: 10

blocks:
  unit:
    params: {width}
    layers: [conv: {channels: width, kernel: 3, padding: 1, bias: false}, batch_norm, relu]
  stage:
    params: {width}
    layers: [unit: {repeat: 2, width: width}, max_pool: {kernel: 2}]

layers:
  - stage: {width: 45}
  - stage: {width: 91}
  - stage: {width: 181}
  - stage: {width: 363}
  - global_avg_pool
  - flatten
  - linear: {features: classes}
