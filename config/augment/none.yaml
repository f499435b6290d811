# The training pairs as they are.
{}
