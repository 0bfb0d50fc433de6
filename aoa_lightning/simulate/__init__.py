"""Simulators that build signals from path lengths. They share no code with the estimators."""
