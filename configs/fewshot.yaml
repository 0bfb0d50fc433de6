study: fewshot
data: {class_path: SimulatedCampus}
