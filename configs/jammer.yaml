# Our default, the paper's physics method and plain replay, at reduced width and length.
study: jammer
data:
  class_path: SimulatedJammer
