name: en-cs
seed: 1
pins: null
data:
  source_lang: en
  target_lang: cs
  tag: null
  format: null
  encoding: null
  normalize: null
  source_column: null
  target_column: null
  where: null
  header: null
  delimiter: null
  quoting: null
  skip_bad_rows: null
  keep_unreviewed: null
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
  devs: null
  monolingual: null
  source_monolingual: null
  both_directions: false
  language_tags: null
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
  inherit: false
network:
  layers: null
  width: 512
  heads: 8
  feed_forward: 2048
vocab:
  mode: replace
  size: 8000
  bytes_per_piece: null
  extra_tokens: ''
  split_digits: false
  file: null
  separate: null
  side: both
  source_file: null
  target_file: null
remap:
  init: align
  source_like: null
  target_like: null
  encoder_layers: null
  decoder_layers: null
tokenize:
  max_length: 256
augment:
  placeholders: 0.0
  terms: 0.0
  characters: 0.0
  capitals: 0.0
  joined: 0.0
  seed: 0
train:
  epochs: 3.0
  max_steps: null
  step_limit: null
  batch_tokens: 1024
  max_tokens: null
  max_sentences: null
  lr: null
  adapting_factor: 0.3
  max_trials: 5
  trial_steps: null
  relative_lr: null
  embedding_factor: 1.0
  adam_beta1: 0.9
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
  checkpoint_steps: null
  checkpoint_minutes: 10.0
  keep_checkpoints: 2
  log_steps: 10
  tensorboard: false
  gradient_checkpointing: false
  shard: false
  devices: 1
  nodes: 1
tune:
  epochs: null
  lr: null
backtranslate:
  rounds: 1
  model: null
  prefix: null
  tag: <bt>
distill:
  teacher: null
  prefix: null
  real_pairs: true
generate:
  beam: 1
  samples: null
  max_length: 256
  precision: fp32
evaluate:
  beam: 4
  length_penalty: 1.0
  no_repeat_ngram: null
  max_length: 256
  precision: fp32
  dev: false
  samples: null
  delivered: false
  glossary: null
  max_tokens: null
score:
  metrics: null
  bleu_tokenizer: null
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
frames:
  symbols: null
  length_tolerance: 4
  streams: 20
  max_frames: 8000
  layers: 2
  cells: 128
  projection: 64
  bidirectional: true
  write_posteriors: true
  train:
    features: null
    alignments: null
    posteriors: null
    weights: null
  dev:
    features: null
    alignments: null
    posteriors: null
    weights: null
  test:
    features: null
    alignments: null
    posteriors: null
    weights: null
