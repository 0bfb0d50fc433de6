# The paper's size and protocol (Tables 7, 8, 14 and 15, Figure 10): the report's "random" lines.
study: stream
data:
  class_path: SimulatedCampus
  init_args:
    subcarriers: 50
    snapshots: 120000
angles: [music, esprit]
by_region: true
trials: 10
generated: 1000
cvae_epochs: 40
