# t5-small mends Java methods. docs/measurements.md says how to lay out data.root.
data:
  source_lang: buggy
  target_lang: fixed
  train: codexglue-repair/train
  dev: codexglue-repair/dev
  test: codexglue-repair/test
vocab:
  mode: trim
  extra_tokens: ["{", "}", "<", ">"]
train:
  max_steps: 150
evaluate:
  beam: 1
  max_tokens: 8192
clean:
  max_ratio: null  # a repair may delete most of a method
