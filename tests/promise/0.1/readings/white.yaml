# Release 0.1.0 took an image that is drawn in white on transparency, which a new run refuses.
layers: [flatten, linear: {features: classes}]
train: {epochs: 4, batch: 6, lr: 0.02, precision: f32}
