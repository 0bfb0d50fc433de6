# Continual RSS fingerprinting in a simulated hall whose access points move, then the paper's
# Tables 3 to 6. For measured surveys: --data=UJILongTerm or --data=FingerprintTable.
study: rss
data:
  class_path: SimulatedRSS
