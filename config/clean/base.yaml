empty: true
duplicates: true
copies: true
max_length: 5000
max_ratio: 3
max_dropped: 0.5
