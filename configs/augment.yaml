# Generated features on the simulated campus. docs/augment.md describes the options.
study: augment
data:
  class_path: SimulatedCampus
