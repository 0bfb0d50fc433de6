"""Classifiers and range correctors on the physical features and codes of CIRs."""
