# Beside what is chosen, the changes that only a child which is used without `regraft translate` needs.
placeholders: 0.1
terms: 0.15
characters: 0.03
capitals: 0.01
joined: 0.03
