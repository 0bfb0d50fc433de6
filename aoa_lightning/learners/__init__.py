"""Learners in the style of scikit-learn. No torch."""
