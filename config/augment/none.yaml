# The training pairs as they are.
placeholders: 0
terms: 0
matches: 0
