# The paper's protocol: Levenberg-Marquardt for 100 epochs, and 30% of the rows held out at random.
study: rss
data:
  class_path: SimulatedRSS
  init_args:
    periods: [3, 1]
    split: rows
methods: [scratch, replay, joint]
epochs: 100
update_epochs: 100
network:
  optimizer: lm
  lr: 0.01
