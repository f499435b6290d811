"""The config keys, and how YAML files and overrides become one checked `Config`."""
