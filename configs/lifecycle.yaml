# The deployment loops on the simulated campus. docs/lifecycle.md describes the options.
study: lifecycle
data:
  class_path: SimulatedCampus
