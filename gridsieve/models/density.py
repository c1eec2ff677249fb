"""The mathematics of density-peak clustering (CFSFDP), in plain numpy.

A few points are handled in one piece. More are sorted into small boxes, and only boxes near enough
to matter are compared, so memory grows with n and never with n by n. Distances are Euclidean, and
identical points are exactly 0 apart.

The cleaner calls this on thousands of tiny groups, so it imports only numpy up front and leaves it
to the caller to pass finite points of shape (n, features).
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Kernel = Literal["gaussian", "cutoff"]

_BOX_POINTS = 128
_BLOCK_PAIRS = 32_768  # A block and its scratch copy stay in the processor's cache.
_SCIPY_POINTS = 4_000  # From here on, its quicker distances repay the import.
_MANY_AXES = 24
_SAMPLED_PAIRS = 1_000_000
# In units of dc: where a Gaussian term is lost in rounding beside 1, and where it underflows.
_NEAR, _FAR = 6.0, 27.3
_FAINT = 1e-4


def local_density(points: ArrayLike, dc: float, kernel: Kernel = "gaussian") -> Floats:
    """Each point's rho: the sum of exp(-(d/dc)^2) over the others, or the count of those with d < dc."""
    if not dc > 0:
        raise ValueError(f"dc must be positive, not {dc}")
    if kernel not in ("gaussian", "cutoff"):
        raise ValueError(f"kernel must be 'gaussian' or 'cutoff', not {kernel!r}")
    axes = _by_axis(points)
    if axes.shape[1] <= _BOX_POINTS:
        return _density_among(_squared(axes, axes), dc, kernel)

    boxes = _Boxes(axes)
    rho = np.zeros(axes.shape[1])
    for box in boxes.members:
        rho[box] = _density_among(boxes.squared(axes[:, box], axes[:, box]), dc, kernel)
    for rows, columns, squared in boxes.pairs_across(dc * (_NEAR if kernel == "gaussian" else 1)):
        weights = _weights(squared, dc, kernel)
        rho[rows] += weights.sum(axis=1)
        rho[columns] += weights.sum(axis=0)
    if kernel == "gaussian":
        _add_far_tails(rho, boxes, dc)
    return rho


def nearest_denser(points: ArrayLike, rho: ArrayLike) -> tuple[Floats, Indices]:
    """Each point's distance to its nearest denser point (delta), and that point's index (parent).

    Of two equally dense points the lower index counts as denser; of two equally near, the denser
    is the parent. The densest point has parent -1 and the largest of the others' deltas.
    """
    order = (-np.asarray(rho, dtype=np.float64)).argsort(kind="stable")
    count = len(order)
    delta, parent = np.zeros(count), np.full(count, -1, dtype=np.intp)
    if count < 2:
        return delta, parent
    axes = _by_axis(points).take(order, axis=1)  # From here on, a lower index is denser.
    if count <= _BOX_POINTS:
        ranks = np.arange(count)
        least, nearest = _nearest_earlier(_squared(axes, axes), ranks, ranks)
    else:
        least, nearest = _search_outwards(_Boxes(axes))
    least[0] = least[1:].max()
    delta[order] = np.sqrt(least)
    parent[order[1:]] = order[nearest[1:]]
    return delta, parent


def follow_peaks(parent: ArrayLike, peaks: ArrayLike) -> Indices:
    """Label each point with the position in `peaks` of the first peak that it climbs to, or -1."""
    above, peaks = np.array(parent, dtype=np.intp), np.asarray(peaks, dtype=np.intp)
    roots = (above < 0).nonzero()[0]
    above[roots] = roots
    above[peaks] = peaks
    for _ in range(len(above).bit_length()):  # Each pass doubles the stride.
        above = above[above]
    labels = np.full(len(above), -1, dtype=np.intp)
    labels[peaks] = np.arange(len(peaks))
    return labels[above]


def border_density(points: ArrayLike, rho: Floats, labels: Indices, dc: float) -> Floats:
    """For each cluster, the highest mean rho of a pair that crosses its border with d < dc, or 0."""
    border = np.zeros(labels.max() + 1)
    if len(border) > 1:
        for rows, columns, squared in _Boxes(_by_axis(points)).pairs(dc):
            crossing = labels[rows, None] != labels[columns]
            if crossing.any():
                i, j = (crossing & (np.sqrt(squared) < dc)).nonzero()
                mean = (rho[rows[i]] + rho[columns[j]]) / 2
                np.maximum.at(border, labels[rows[i]], mean)
                np.maximum.at(border, labels[columns[j]], mean)
    return border


def cutoff_distance(points: ArrayLike, percent: float) -> float:
    """The distance that `percent` of all pairs lie within: exact, and always usable as dc.

    Where so many points are identical that it would be 0, only pairs of distinct points are
    counted. With no such pair any dc gives the same densities, and it is 1.
    """
    if not 0 <= percent <= 100:
        raise ValueError(f"percent must be between 0 and 100, not {percent}")
    axes = _by_axis(points)
    pairs = math.comb(axes.shape[1], 2)

    def percentile(skipped: int) -> float:
        if skipped == pairs:
            return 0.0
        rank = skipped + int(0.5 + percent / 100 * (pairs - skipped))
        return math.sqrt(_ranked_square(axes, min(rank, pairs - 1)))

    if dc := percentile(0):
        return dc
    copies = np.unique(axes, axis=1, return_counts=True)[1]
    return percentile(int((copies * (copies - 1) // 2).sum())) or 1.0


class _Boxes:
    """Points split at the median of their widest axis until each box holds few of them."""

    def __init__(self, axes: Floats) -> None:
        self.axes = axes
        narrow = _squared if axes.shape[1] < _SCIPY_POINTS else _squared_by_scipy
        self.squared = _squared_by_products if len(axes) > _MANY_AXES else narrow
        self.members: list[Indices] = []
        pending = [np.arange(axes.shape[1])]
        while pending:
            box = pending.pop()
            if len(box) <= _BOX_POINTS:
                self.members.append(np.sort(box))
            else:
                widest = np.ptp(axes.take(box, axis=1), axis=1).argmax()
                pending += np.array_split(box[axes[widest, box].argpartition(len(box) // 2)], 2)
        self._low = np.array([axes[:, box].min(axis=1) for box in self.members])
        self._high = np.array([axes[:, box].max(axis=1) for box in self.members])

    def gaps(self, box: int) -> Floats:
        """A lower bound, safe from rounding, on the squared distance from this box to each box."""
        apart = np.maximum(self._low - self._high[box], self._low[box] - self._high).clip(min=0)
        gaps: Floats = np.square(apart).sum(axis=1) * (1 - 1e-12)
        return gaps

    def blocks(self, rows: Indices, boxes: Indices) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Squared distances from `rows` to the points of `boxes`, as (rows, columns, block)."""
        here = self.axes.take(rows, axis=1)
        step = max(1, _BLOCK_PAIRS // (len(rows) * len(self.members[0])))
        for start in range(0, len(boxes), step):
            columns = np.concatenate([self.members[box] for box in boxes[start : start + step]])
            yield rows, columns, self.squared(here, self.axes.take(columns, axis=1))

    def pairs_across(self, reach: float) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Blocks that hold, once each, all pairs within `reach` whose points are in different boxes."""
        for box, rows in enumerate(self.members):
            yield from self.blocks(rows, (self.gaps(box)[:box] <= reach * reach).nonzero()[0])

    def pairs(self, reach: float) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Blocks that hold, once each, all pairs within `reach`. Places to ignore hold infinity."""
        for rows in self.members:
            squared = _squared(self.axes[:, rows], self.axes[:, rows])
            squared[rows[:, None] <= rows] = np.inf
            yield rows, rows, squared
        yield from self.pairs_across(reach)


def _by_axis(points: ArrayLike) -> Floats:
    """The points as one contiguous row for each coordinate."""
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2:
        raise ValueError(f"points must have shape (n, features), not {array.shape}")
    return np.ascontiguousarray(array.T)


def _squared(rows: Floats, columns: Floats) -> Floats:
    """Squared distances between two sets of points, summed in the same order whatever their size."""
    if rows.size * columns.shape[1] <= _BLOCK_PAIRS:
        offsets = rows[:, :, None] - columns[:, None, :]
        return np.asarray(np.square(offsets, out=offsets).sum(axis=0))
    total: Floats = np.subtract.outer(rows[0], columns[0])
    np.square(total, out=total)
    scratch = np.empty_like(total)
    for here, there in zip(rows[1:], columns[1:], strict=True):
        total += np.square(np.subtract.outer(here, there, out=scratch), out=scratch)
    return total


def _squared_by_scipy(rows: Floats, columns: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(rows.T.copy(), columns.T.copy(), "sqeuclidean"))


def _squared_by_products(rows: Floats, columns: Floats) -> Floats:
    """Much quicker in many dimensions. Pairs so near that rounding would tell are worked out again."""
    here, there = rows - rows[:, :1], columns - rows[:, :1]
    lengths = np.square(here).sum(axis=0)[:, None] + np.square(there).sum(axis=0)
    squared: Floats = lengths - 2 * here.T @ there
    i, j = (squared <= 1e-4 * lengths).nonzero()
    squared[i, j] = np.square(rows[:, i] - columns[:, j]).sum(axis=0)
    return squared


def _weights(squared: Floats, dc: float, kernel: Kernel) -> Floats:
    """What each pair adds to rho. Overwrites `squared`."""
    if kernel == "cutoff":
        np.less(np.sqrt(squared, out=squared), dc, out=squared)
    else:
        squared *= -1 / max(dc * dc, 1e-300)
        np.exp(squared, out=squared)
    return squared


def _density_among(squared: Floats, dc: float, kernel: Kernel) -> Floats:
    """Rho from a block whose columns include each row's own point."""
    # Copies are counted apart, so that their densities tie exactly and a faint sum is not lost beside 1.
    copies = squared == 0
    weights = _weights(squared, dc, kernel)
    weights[copies] = 0
    rho: Floats = weights.sum(axis=1) + (copies.sum(axis=1) - 1)
    return rho


def _add_far_tails(rho: Floats, boxes: _Boxes, dc: float) -> None:
    """Add the boxes beyond `_NEAR` for isolated points, whose order in density hangs on them."""
    near, far = dc * _NEAR, dc * _FAR
    for box, members in enumerate(boxes.members):
        faint = members[rho[members] < _FAINT]
        if len(faint):
            gaps = boxes.gaps(box)
            for _, _, squared in boxes.blocks(
                faint, ((gaps > near * near) & (gaps <= far * far)).nonzero()[0]
            ):
                rho[faint] += _weights(squared, dc, "gaussian").sum(axis=1)


def _nearest_earlier(squared: Floats, rows: Indices, columns: Indices) -> tuple[Floats, Indices]:
    """For each row, the least squared distance to a column of lower index, and the first such column."""
    squared[rows[:, None] <= columns] = np.inf
    nearest = squared.argmin(axis=1)
    return squared[np.arange(len(rows)), nearest], columns[nearest]


def _search_outwards(boxes: _Boxes) -> tuple[Floats, Indices]:
    """`_nearest_earlier` for every point, visiting boxes only while they may hold something nearer."""
    axes = boxes.axes
    least, nearest = np.full(axes.shape[1], np.inf), np.zeros(axes.shape[1], dtype=np.intp)
    earliest = np.array([members[0] for members in boxes.members])
    for box, rows in enumerate(boxes.members):
        gaps = boxes.gaps(box)
        queue = gaps.argsort()
        queue = queue[earliest[queue] < rows[-1]]
        while len(queue) and len(rows := rows[least[rows] >= gaps[queue[0]]]):
            step = min(16, _BLOCK_PAIRS // (len(rows) * _BOX_POINTS))
            columns = np.sort(np.concatenate([boxes.members[other] for other in queue[:step]]))
            queue = queue[step:]
            squared = boxes.squared(axes.take(rows, axis=1), axes.take(columns, axis=1))
            found, at = _nearest_earlier(squared, rows, columns)
            better = (found < least[rows]) | ((found == least[rows]) & (at < nearest[rows]))
            least[rows[better]], nearest[rows[better]] = found[better], at[better]
    return least, nearest


def _ranked_square(axes: Floats, rank: int) -> float:
    """The squared distance at `rank` among all pairs, without holding them all.

    A sample of pairs brackets the answer; one pass counts the pairs below the bracket and keeps
    those inside it. Should the bracket miss, it is widened, so the sample affects only the speed.
    """
    count = axes.shape[1]
    if count <= _BOX_POINTS:  # The full matrix has n zeros, then every pair twice.
        return float(np.partition(_squared(axes, axes), count + 2 * rank, axis=None)[count + 2 * rank])
    pairs = math.comb(count, 2)
    size = min(_SAMPLED_PAIRS, 10 * count)
    random = np.random.default_rng(0)
    first = random.integers(count, size=size)
    second = (first + random.integers(1, count, size=size)) % count
    sample = np.zeros(size)
    for axis in axes:
        sample += np.square(axis[first] - axis[second])
    sample.sort()

    boxes, share = _Boxes(axes), rank / pairs
    centre, margin = int(share * size), int(4 * math.sqrt(size * share * (1 - share))) + 4
    while True:
        low = sample[centre - margin] if centre >= margin else 0.0
        high = sample[centre + margin] if centre + margin < size else np.finfo(np.float64).max
        below = up_to_low = up_to_high = 0
        kept = []
        for _, _, squared in boxes.pairs(math.sqrt(high)):
            near = squared[squared <= high]
            below += int(np.count_nonzero(near < low))
            up_to_low += int(np.count_nonzero(near <= low))
            up_to_high += len(near)
            kept.append(near[(near > low) & (near < high)])  # Ties on the ends may be most of the pairs.
        if below <= rank < up_to_high:
            inside, place = np.concatenate(kept), rank - up_to_low
            if 0 <= place < len(inside):
                return float(np.partition(inside, place)[place])
            return float(low if place < 0 else high)
        if margin > size:
            raise ValueError("points must be finite, and small enough to square")
        margin *= 4
