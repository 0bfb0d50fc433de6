# The paper's size and protocol: Tables 3 to 5, with 500 trials for each track classifier.
# That takes days on two cores; --trials=5 gives every table sooner, and may grow later.
study: localize
data:
  class_path: SimulatedCampus
  init_args:
    subcarriers: 50
    snapshots: 120000
trials: 500
folds: 5
tables:
  enabled: true
