"""One recipe per study. Each exposes ``STUDY``."""
