# A site profile for `aoa submit`. Copy it to ~/.config/aoa-lightning/site.yaml and edit it.
# `aoa submit --help` lists every key.
partition: gpu
account: my-project
time: 04:00:00
gpus: 1
cpus: 8
mem: 32G
setup:
  - module load cuda
