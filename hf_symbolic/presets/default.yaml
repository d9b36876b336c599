model_config:
  embedding_size: 64
  hidden_size: 64
  intermediate_size: 256
  num_hidden_layers: 3
  num_attention_heads: 4
  segment_length: 128
  memory_length: 128
  dropout: 0.0
  pre_norm: true
  initializer_range: 0.08
auto_bf16: true
patience: 3
token_budget: 8000000
training:
  learning_rate: 5.0e-3
  lr_scheduler_type: linear
  warmup_steps: 0.05
  weight_decay: 0.1
  train_sampling_strategy: group_by_length
  per_device_train_batch_size: 16
