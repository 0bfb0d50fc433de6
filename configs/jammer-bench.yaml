# Every strategy, at the default's sizes. benchmarks/jammer_bench.py runs it over three seeds.
study: jammer
data:
  class_path: SimulatedJammer
methods:
  - default
  - physics
  - replay
  - replay-spectra
  - physics-loss
  - ewc
  - mas
  - distillation
  - der
  - replay@500
  - replay@1000
  - finetune
  - joint
