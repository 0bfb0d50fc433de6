study: tests.runs.toy
data:
  class_path: Blobs
trainer:
  log_every_n_steps: 2
