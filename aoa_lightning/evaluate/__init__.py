"""Splits that keep groups apart, metrics and intervals. No torch."""
