study: lifecycle
data: {class_path: SimulatedCampus}
