inputs: {x: [3], y: [3]}
layers:
  - add: {name: total, from: [x, y]}
  - mul: {name: product, from: [x, y]}
outputs: [total, product]
