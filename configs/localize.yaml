# Region, then track, on the simulated campus. docs/localize.md describes the options.
study: localize
data:
  class_path: SimulatedCampus
