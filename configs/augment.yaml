study: augment
data: {class_path: SimulatedCampus}
