# The paper's network, schedule and protocol, on about as many CIRs as its Database 2.
# The scenarios split rows at random, which leaks. The headline still keeps links apart.
study: uwb
data:
  class_path: SimulatedCIR
  init_args:
    links: 50
    repeats: 50
protocol: paper
epochs: 20
max_labels: 10000
network:
  channels: 64
  lr: 0.0002
  augment: false
