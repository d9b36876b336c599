# Li, Li and Fazekas (2023): their best encoding and freezing epoch, on the 4M-parameter Transformer-XL.
meter: 4/4
meter_tokens: false
encoding: remi
pitch: class-octave
resolution: 8
positions: 32
freeze: 4
max_tokens: 512
top_k: 5
training:
  learning_rate: 8.0e-4
  lr_scheduler_type: constant
  weight_decay: 0.01
  per_device_train_batch_size: 32
  num_train_epochs: 15
