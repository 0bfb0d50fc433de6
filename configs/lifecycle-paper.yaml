# Figure 1 with the paper's parts: its data size, 200 MUSIC angles and tuned random forests.
study: lifecycle
data:
  class_path: SimulatedCampus
  init_args:
    subcarriers: 50
    snapshots: 120000
    features: music
passes: 1
classifier: random_forest
trials: 20
online:
  generated: 100
cvae_epochs: 20
