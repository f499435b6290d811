name: 113f38e-frames
seed: 1
data:
  source_lang: null
  target_lang: null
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
  train: null
  dev: null
  test: null
  corpora: null
  tests: null
  devs: null
  monolingual: null
  source_monolingual: null
  both_directions: false
  language_tags: null
  root: speech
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
  model: null
  revision: null
  experiment: null
  prefix: ''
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
  epochs: 6.0
  max_steps: 10
  step_limit: null
  batch_tokens: 1024
  max_tokens: null
  max_sentences: null
  lr: 0.03
  adapting_factor: 0.3
  max_trials: 5
  trial_steps: null
  relative_lr: null
  embedding_factor: 1.0
  adam_beta1: 0.9
  warmup_steps: 15
  decay_share: 0.5
  weight_decay: 0.0
  clip_norm: 1.0
  dropout: 0.2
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
  patience: null
  checkpoint_steps: 1000
  checkpoint_minutes: 10.0
  keep_checkpoints: 2
  log_steps: 100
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
  symbols: phones.txt
  length_tolerance: 4
  streams: 6
  max_frames: 8000
  layers: 1
  cells: 8
  projection: 4
  bidirectional: true
  write_posteriors: true
  train:
    features: train.ark
    alignments: train.ali
    posteriors: null
    weights: null
  dev:
    features: dev.ark
    alignments: dev.ali
    posteriors: null
    weights: null
  test:
    features: test.ark
    alignments: test.ali
    posteriors: null
    weights: null
# What this run read. A run from this file fetches the same parent, and warns of whatever differs.
# pin: sha256 of frames.symbols = 36eaf0176e6c67ece54a91bbc67ae37f1d91af22aa4052c256698f084105944d
# pin: sha256 of frames.train.features = ea044f679dd0c456a52aaba014233a75812e1218b6036bdec1f10ab0c19cfd43
# pin: sha256 of frames.train.alignments = 0d97f8c6016f53df22775e228994c1869231eca4c608edab1d4d8adccab222ad
# pin: sha256 of frames.dev.features = b42a49947b43a51e0fc0a3d89af236af053340339ec80ecb026b8543f148286c
# pin: sha256 of frames.dev.alignments = c174f07e7839a23a2131711ca95c5f4c452ef106fad718670a7910d4a823706d
# pin: sha256 of frames.test.features = 8b63aae6e13dc19a3c317676082c4fdc880a14032d27f3590e670ea94a516e98
# pin: sha256 of frames.test.alignments = 26d4a4aa526e398843afa0290e8a09e7beb9f8f2008d44851f9516f753d1643e
