"""``aoa predict`` apart from the studies, whose imports would take most of its time.

Each module has ``predict(folder, files, data)``, and ``DATA``, the base class of ``data``.
Only a model with a network imports torch.
"""

BY_STUDY = {  # the module that serves a study's runs
    "localize": "localize",
    "augment": "tracks",
    "stream": "tracks",
    "lifecycle": "tracks",
    "fewshot": "fewshot",
    "jammer": "jammer",
    "uwb": "uwb",
    "rss": "rss",
}
