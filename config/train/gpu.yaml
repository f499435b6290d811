# Updates large enough to keep a GPU busy, for corpora of a few hundred thousand pairs and more.
defaults:
  - base
  - _self_

batch_tokens: 8192
warmup_steps: 100
log_steps: 100
