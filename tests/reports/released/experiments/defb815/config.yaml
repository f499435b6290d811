name: defb815
seed: 1
data:
  source_lang: en
  target_lang: el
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
  dev_size: 6
  test_size: 6
  split_seed: 0
  keep_overlap: false
  train: toy
  dev: null
  test: null
  corpora: null
  tests:
    news: news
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
  model: t5
  revision: null
  experiment: null
  prefix: ''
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
  max_steps: 50
  batch_tokens: 128
  max_tokens: 4096
  max_sentences: null
  lr: null
  relative_lr: null
  warmup_steps: 15
  decay_share: 0.5
  weight_decay: 0.0
  clip_norm: 1.0
  dropout: 0.05
  label_smoothing: 0.0
  precision: fp32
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
  max_length: 12
  precision: fp32
  dev: true
  max_tokens: 2048
baselines:
  parent: true
  parent_prefix: null
  remapped: false
export:
  enabled: false
  quantization: float32
slurm:
  partition: null
  gpu_partition: null
  account: null
  gpus: true
  gpu_type: null
  warning_seconds: 300
