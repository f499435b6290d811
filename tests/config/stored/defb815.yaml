name: en-cs
seed: 1
data:
  source_lang: en
  target_lang: cs
  tag: null
  format: null
  encoding: null
  source_column: null
  target_column: null
  where: null
  header: null
  delimiter: null
  quoting: null
  skip_bad_rows: null
  subset: null
  split: null
  revision: null
  train_size: null
  dev_size: null
  test_size: null
  split_seed: 0
  keep_overlap: false
  train: corpus
  dev: null
  test: null
  corpora: null
  tests: null
  root: null
clean:
  empty: true
  duplicates: true
  copies: true
  min_length: null
  max_length: 5000
  max_ratio: 3.0
  max_dropped: 0.5
mix:
  mode: concat
  temperature: 5.0
  epoch_end: all
fetch:
  package: null
  sha256: null
  member: null
parent:
  model: google-t5/t5-small
  revision: null
  experiment: null
  prefix: '\${a}: '
network:
  layers: null
  width: 512
  heads: 8
  feed_forward: 2048
vocab:
  mode: replace
  size: 8000
  extra_tokens: ''
  file: null
  separate: null
  side: both
  source_file: null
  target_file: null
remap:
  init: align
  source_like: null
  target_like: null
tokenize:
  max_length: 256
train:
  epochs: 3.0
  max_steps: null
  batch_tokens: 1024
  max_tokens: 4096
  max_sentences: null
  lr: null
  relative_lr: null
  warmup_steps: 15
  decay_share: 0.5
  weight_decay: 0.0
  clip_norm: null
  dropout: 0.05
  label_smoothing: 0.0
  precision: auto
  forward: fast
  new_rows_steps: 0
  freeze: null
  freeze_steps: null
  lora_rank: null
  lora_layers: null
  best_by: loss
  average_best: 1
  validate_steps: null
  patience: 5
  checkpoint_steps: 50
  checkpoint_minutes: 10.0
  keep_checkpoints: 2
  log_steps: 10
  tensorboard: false
  gradient_checkpointing: false
  devices: 1
  nodes: 1
evaluate:
  beam: 4
  length_penalty: 1.0
  max_length: 256
  precision: fp32
  dev: false
  max_tokens: 2048
baselines:
  parent: false
  parent_prefix: null
  remapped: false
export:
  enabled: true
  quantization: float32
slurm:
  partition: null
  gpu_partition: null
  account: null
  gpus: true
  gpu_type: null
  warning_seconds: 300
