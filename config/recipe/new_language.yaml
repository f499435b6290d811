# For a short training of a T5 parent, whose embeddings have a new language to learn. See docs/training.md.
train:
  embedding_factor: 8
  adam_beta1: 0.7
