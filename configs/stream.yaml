study: stream
data: {class_path: SimulatedCampus}
