# Stream learners on the simulated campus. docs/stream.md describes the options.
study: stream
data:
  class_path: SimulatedCampus
