# The paper's size and protocol (Table 6, Figures 7 to 9): its figures are the report's "random" lines.
study: augment
data:
  class_path: SimulatedCampus
  init_args:
    subcarriers: 50
    snapshots: 120000
paper_trials: 3
angles: [music, esprit]
by_region: true
cvae_epochs: 40
wgan_epochs: 100
samples: 1000
trees: 297
