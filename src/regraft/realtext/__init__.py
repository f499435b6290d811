"""What real text needs around a model: sentences, placeholders, terms and checks. It imports no torch."""
