# short_pydocs, with English to German captions as a fifth of the pairs, so that the child forgets less.
defaults:
  - short_pydocs
  - _self_
data:
  corpora:
    replay:
      path: multi30k/train
      target_lang: de
      tag: "translate English to German:"
      weight: 0.25
mix:
  mode: weights
