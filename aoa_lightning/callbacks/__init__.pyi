from .classical import SklearnCallback as SklearnCallback
from .stream import StreamCallback as StreamCallback
