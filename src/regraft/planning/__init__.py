"""What every task plans with: the graph of steps with their keys, and the search for files and models."""
