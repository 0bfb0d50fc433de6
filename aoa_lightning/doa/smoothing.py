"""Averages that restore the rank which coherent sources, such as reflections, take away."""

from __future__ import annotations

from typing import Any

from aoa_lightning.doa import checks
from aoa_lightning.doa.devices import placed
from aoa_lightning.errors import InputError


def smooth(
    cov: Any, subarray: int | tuple[int, int] | None = None, *, forward_backward: bool = True,
    rows: int = 1,
) -> Any:  # fmt: skip
    """Average covariances [..., M, M] over sub-arrays and over the array turned end to end.

    Estimate on the result with an array of the sub-array's size, such as ``ULA(subarray)``.

    Args:
        subarray: The elements in each sub-array of a uniform line, or (rows, columns) for a
            rectangle. None keeps the whole array.
        forward_backward: Also average with ``J conj(R) J``. This needs an array whose elements,
            in reverse order, mirror it through its centre, as a ULA's and a URA's do.
        rows: The rows of the whole array, if it is a rectangle.
    """
    with placed(cov) as job:
        checks.covariances(job.data)
        batch, size = job.data.shape[:-2], job.data.shape[-1]
        columns, spare = divmod(size, checks.count("rows", rows))
        wanted = (rows, columns) if subarray is None else subarray
        sides = wanted if isinstance(wanted, tuple | list) else (rows, wanted)
        high, wide = (checks.count("subarray", n) for n in sides) if len(sides) == 2 else (0, 0)
        if spare or high > rows or wide > columns or high * wide < 2:
            raise InputError(
                f"subarray={subarray} must have at least 2 elements and fit in the array, which "
                f"has {size} in rows={rows}: choose another size."
            )
        blocks = job.data.reshape(-1, rows, columns, rows, columns)
        corners = [(r, c) for r in range(rows - high + 1) for c in range(columns - wide + 1)]
        total: Any = sum(
            blocks[:, r : r + high, c : c + wide, r : r + high, c : c + wide] for r, c in corners
        )
        mean = total.reshape(*batch, high * wide, high * wide) / len(corners)
        return job.restore((mean + mean[..., ::-1, ::-1].conj()) / 2 if forward_backward else mean)
