# Our default, IIns-VAE+ and the baselines on unseen links, then the three transfer scenarios.
study: uwb
data:
  class_path: SimulatedCIR
