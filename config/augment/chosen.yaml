# The shares are chosen from the corpus.
{}
