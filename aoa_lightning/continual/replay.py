"""Experience replay: a few old samples join every batch."""

import torch

from aoa_lightning.continual.selection import SPREADS
from aoa_lightning.continual.strategy import (
    Batch,
    Columns,
    Learner,
    Strategy,
    at_least,
    chunks,
    evaluating,
    join,
    take,
)
from aoa_lightning.errors import InputError

SELECTIONS = ("reservoir", "balanced", *SPREADS)


class Replay(Strategy):
    """``state`` holds the exemplars' columns, and their ``priority`` (the lowest stay longest).

    Args:
        capacity: Exemplars kept, over all domains.
        share: Keep this share of every domain instead, from 0 to 1.
        selection: ``reservoir`` is uniform over all samples seen. The others give each domain
            equal room, filled at random (``balanced``), to match its distribution (``herding``)
            or to reach its corners (``cover``), in the model's ``exemplar_space``.
        ratio: Exemplars drawn for each new row of a batch.
        weight: Loss of the exemplars relative to the new rows'. By default all rows count alike.
        min_los: Draw at least this many exemplars whose ``los`` column is true, if any are kept.
    """

    needs_samples = True

    def __init__(
        self,
        capacity: int = 100,
        share: float | None = None,
        selection: str = "reservoir",
        ratio: float = 0.5,
        weight: float | None = None,
        min_los: int = 0,
    ) -> None:
        super().__init__()
        at_least(0, capacity=capacity, ratio=ratio, weight=weight or 0, min_los=min_los)
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"share must lie between 0 and 1, not {share}")
        if selection not in SELECTIONS:
            raise InputError(f"selection must be one of {', '.join(SELECTIONS)}, not {selection!r}")
        self.capacity, self.share, self.selection = int(capacity), share, selection
        self.ratio, self.weight, self.min_los = ratio, weight, int(min_los)

    @property
    def exemplars(self) -> Batch:
        """The kept rows; empty if there are none."""
        rows = {name: value for name, value in self.state.items() if name != "priority"}
        return rows if rows and len(rows["x"]) else {}

    def extend(self, batch: Batch) -> Batch:
        if not self.exemplars or not self.ratio:
            return batch
        drawn = self.draw(len(batch["x"]))
        weight = len(drawn["x"]) / len(batch["x"]) if self.weight is None else self.weight
        drawn["weight"] = batch["weight"].new_full([len(drawn["x"])], weight / len(drawn["x"]))
        mixed = join(batch, drawn)
        return mixed | {"weight": mixed["weight"] / (1 + weight)}

    def draw(self, new_rows: int) -> Batch:
        """Random exemplars for a batch of ``new_rows``."""
        exemplars = self.exemplars
        count = max(1, self.min_los, round(self.ratio * new_rows))
        rows = torch.randint(len(exemplars["x"]), [count], device=exemplars["x"].device)
        if self.min_los:
            if "los" not in exemplars:
                raise InputError("min_los needs data with a line-of-sight gate; set it to 0")
            chance = exemplars["los"].float() + 1e-12
            rows[: self.min_los] = torch.multinomial(chance, self.min_los, replacement=True)
        return {name: column[rows] for name, column in exemplars.items()}

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        size = len(columns["x"])
        count = min(size, self.capacity) if self.share is None else int(self.share * size + 1e-9)
        if not count:
            return
        priority, rows = torch.rand(size, generator=generator).topk(count, largest=False)
        if self.selection != "reservoir":
            priority = torch.arange(count).float()
        if self.selection in SPREADS:
            with torch.no_grad():
                space = [model.exemplar_space(batch) for batch in chunks(columns, model.device)]
            rows = SPREADS[self.selection](torch.cat(space).double().cpu(), count, generator)
        new = self.annotate(model, take(columns, rows, model.device))
        new["priority"] = priority.to(model.device)
        self.state = join(self._rescaled(size), new) if self.state else new
        self.trim()

    def _rescaled(self, size: int) -> Batch:
        """The state, with priorities that another selection made put on this one's scale.

        A reservoir's are fractions, the others' are ranks within a domain of about ``size`` rows.
        """
        priority = self.state["priority"]
        ranked = torch.equal(priority, priority.round())
        if ranked and self.selection == "reservoir":
            priority = (priority + 0.5) / size
        elif not ranked and self.selection != "reservoir":
            priority = priority.argsort().argsort().float()
        return self.state | {"priority": priority}

    def adopt(self, model: Learner, other: "Replay") -> None:
        """Take over another memory's exemplars."""
        rows = {name: value for name, value in other.state.items() if name != "stored_outputs"}
        with evaluating(model):
            self.state = self.annotate(model, rows)

    def annotate(self, model: Learner, exemplars: Batch) -> Batch:
        """Add what else is to be stored with new exemplars."""
        return exemplars

    def trim(self) -> None:
        """Drop the exemplars beyond the capacity."""
        if self.state and self.share is None:
            keep = self.state["priority"].argsort(stable=True)[: self.capacity]
            self.state = {name: column[keep] for name, column in self.state.items()}
