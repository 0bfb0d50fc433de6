# The paper's sizes, schedule and Table I. It needs a GPU.
study: jammer
data:
  class_path: SimulatedJammer
  init_args:
    samples: 1024
    spacing_m: 0.06 # five snapshots a second at 0.3 m/s
methods: [physics, replay, distillation, ewc, mas,
          physics@500, replay@500, distillation@500, ewc@500, mas@500,
          physics@1000, replay@1000, distillation@1000, ewc@1000, mas@1000,
          finetune, joint, default]
width: 16
pooled_steps: 50
optimizer: sgd
lr: 0.001
later_lr_factor: 1.0
first_epochs: 50
epochs: 20
gate:
  domain: 2 # as in the paper, although it is future data while domain 1 is learned
