"""What can be known of a parent model without loading it. Nothing here imports torch."""
