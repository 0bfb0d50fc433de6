# The paper's method alone, for its sweep of λ against the memory's size:
#   aoa tune jammer-sweep --space='{physics_weight: [0, 0.1, 0.3, 1], exemplars: [100, 500, 1000]}'
study: jammer
data:
  class_path: SimulatedJammer
methods: [physics]
cross_domain: false
