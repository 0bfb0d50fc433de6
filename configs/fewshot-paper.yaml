# The paper's size and protocol (Tables 9 and 10): its figures are the report's "random" lines.
study: fewshot
data:
  class_path: SimulatedCampus
  init_args:
    subcarriers: 50
    snapshots: 120000
angles: [music, esprit]
by_region: true
shots: [1, 2, 4, 5, 8, 12]
epochs: 10
per_shot: true
paper_trials: 10
continual_shots: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
generated: 1000
cvae_epochs: 40
