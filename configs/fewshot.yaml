# Few-shot tracks on the simulated campus. docs/fewshot.md describes the options.
study: fewshot
data:
  class_path: SimulatedCampus
