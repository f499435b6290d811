placeholders: 0.1
terms: 0.15
characters: 0.03
capitals: 0.01
joined: 0.03
