# With no model named, `train` fine-tunes base. The encoding and model_config are those of a new model, which is the
# best found for about three minutes on two cores, on the validation split of folk. High weight decay and small batches
# each save 0.03 to 0.05 bits a note. Dropout saves 0.02, but costs more time.
model: null
cross_validate: true
encoding: form
chord_tokens: true
chord_dropout: 0.15
model_config:
  embedding_size: 96
  hidden_size: 96
  intermediate_size: 256
  num_hidden_layers: 3
  num_attention_heads: 3
  segment_length: 256
  memory_length: 128
  dropout: 0.0
  pre_norm: true
  initializer_range: 0.08
muon: true
auto_rate: true
auto_bf16: true
patience: 3
token_budget: 5400000
temperature: null
min_p: null
training:
  lr_scheduler_type: linear
  warmup_steps: 0.05
  weight_decay: 0.25
