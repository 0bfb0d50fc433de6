"""``aoa predict`` for the models that need no torch, which would take most of its time to import.

Each module has ``predict(folder, files, data)``, and ``DATA``, the base class of ``data``.
"""

BY_STUDY: dict[str, str] = {
    "localize": "localize",
    "augment": "tracks",
    "stream": "tracks",
    "lifecycle": "tracks",
    "jammer": "jammer",
}  # the module that serves a study's runs
