# Release 0.1.0 rounded 16-bit samples to 8 bits, and dropped transparency.
layers: [flatten, linear: {features: classes}]
train: {epochs: 4, batch: 6, lr: 0.02, precision: f32}
