from .array import ArrayDataModule as ArrayDataModule
from .array import ArrayFiles as ArrayFiles
from .array import KULeuvenCSI as KULeuvenCSI
from .array import NokiaCSI as NokiaCSI
from .array import PowderIQ as PowderIQ
from .array import SimulatedCampus as SimulatedCampus
from .base import RadioDataModule as RadioDataModule
from .jammer import JammerDataModule as JammerDataModule
from .jammer import JammerIQ as JammerIQ
from .jammer import SimulatedJammer as SimulatedJammer
from .rss import FingerprintTable as FingerprintTable
from .rss import RSSDataModule as RSSDataModule
from .rss import SimulatedRSS as SimulatedRSS
from .rss import UJILongTerm as UJILongTerm
from .uwb import CIRDataModule as CIRDataModule
from .uwb import DecaRangingCIR as DecaRangingCIR
from .uwb import DeepUWB as DeepUWB
from .uwb import EwineCIR as EwineCIR
from .uwb import SimulatedCIR as SimulatedCIR

__all__: list[str]
