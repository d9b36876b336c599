# Plitsis et al. (2020): their LSTM and their task, to add eight bars to one.
meter: 4/4
meter_tokens: false
white_keys: true
encoding: abc
resolution: 8
max_length: 101
stride: 1
model: lstm
patience: 2
samples: 200
prompt_bars: 1
bars: 9
training:
  learning_rate: 1.0e-3
  lr_scheduler_type: constant
  max_grad_norm: 0
  per_device_train_batch_size: 256
  num_train_epochs: 200
