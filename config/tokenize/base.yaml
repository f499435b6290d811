# The defaults, which docs/config.md lists.
{}
