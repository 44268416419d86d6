# Release 0.1.0 sorted the folders 0 to 11 as text, and drew its tenth without regard to duplicates.
layers: [flatten, linear: {features: classes}]
train: {epochs: 4, batch: 12, lr: 0.5, precision: f32}
