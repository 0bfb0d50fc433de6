"""The shipped YAML configurations."""
