"""Labelled exemplars, which stand in for the engineer who looks at each cluster's centre.

The exemplars are clustered by density peaks. A recording is set down among them, climbs to its nearest
denser exemplar and on to that one's peak, and takes the peak's label. Each recording climbs alone, so its
verdict cannot depend on what else arrived with it, and a chattering sensor cannot raise a peak of its own
that would swallow a fault.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gridsieve.models.density import cutoff_distance, follow_peaks, local_density, nearest_denser
from gridsieve.models.waveform.arrays import Flags, Floats, Ints

LABELS = ("fault", "flawed", "disturbance", "junk")
"""`flawed` is a fault that was recorded through a failing sensor."""
FAULT, FLAWED, DISTURBANCE, JUNK = range(len(LABELS))
_DC_PERCENT = 1.0
_IN_CACHE = 24
"""Recordings whose distances to the exemplars fit in the processor's cache."""


@dataclass(frozen=True, slots=True)
class Placement:
    """Where recordings land in the atlas."""

    label: Ints
    """The label of the peak that each climbs to."""
    nearest: Ints
    """(n, labels): the nearest exemplar of each of LABELS."""
    distance: Floats
    """(n, labels): how far those are, in units of dc."""
    taught_fault: Flags
    """The nearest exemplar of all is one that the user called a fault."""
    decision: Floats
    """(n, 2): each one's density, and how far it is from a denser exemplar in units of dc."""

    def clearly(
        self, these: list[int], rather_than: list[int], margin: float | Floats, reach: float
    ) -> Flags:
        """Within `reach` of `these`, and `margin` times as far from the others: neither isolated nor halo."""
        own, other = self.distance[:, these].min(axis=1), self.distance[:, rather_than].min(axis=1)
        return np.asarray(~np.isin(self.label, rather_than) & (own <= reach) & (other >= margin * own))


@dataclass(frozen=True, slots=True)
class Atlas:
    """Exemplars in the order of their labels."""

    points: Floats
    labels: Ints
    names: NDArray[np.str_]
    """What each exemplar shows, such as `radio_burst`."""
    taught: Flags
    """Whether it comes from the user's own archive."""
    density: Floats
    peak: Ints
    """The peak that each exemplar climbs to."""
    dc: float

    @classmethod
    def build(
        cls, points: Floats, labels: Ints, names: NDArray[np.str_], taught: Flags, dc: float | None = None
    ) -> Self:
        order = np.argsort(labels, kind="stable")
        points, labels = points[order].astype(np.float32), labels[order]
        dc = dc or cutoff_distance(points, _DC_PERCENT)
        density = local_density(points, dc)
        delta, parent = nearest_denser(points, density)
        # A climb that would cross into another label ends where it is, so every cluster has one label.
        peaks = np.flatnonzero((parent < 0) | (delta > 2 * dc) | (labels[parent] != labels))
        peak = peaks[follow_peaks(parent, peaks)]
        return cls(points, labels, names[order], taught[order], density.astype(np.float32), peak, dc)

    def teach(self, points: Floats, labels: Ints, names: NDArray[np.str_]) -> Self:
        """This atlas with a user's exemplars added."""
        return self.build(
            np.concatenate([self.points, points]),
            np.concatenate([self.labels, labels]),
            np.concatenate([self.names, names]),
            np.concatenate([self.taught, np.ones(len(points), bool)]),
            self.dc,
        )

    def place(self, codes: Floats) -> Placement:
        exemplars, here = self.points / np.float32(self.dc), (codes / self.dc).astype(np.float32)
        # One product of these gives the squared distances, negated.
        left = np.column_stack([here, np.ones_like(here[:, 0]), -(here * here).sum(axis=1)])
        right = np.vstack([2 * exemplars.T, -(exemplars * exemplars).sum(axis=1), np.ones_like(self.density)])
        bounds = np.searchsorted(self.labels, np.arange(len(LABELS) + 1))
        present = np.flatnonzero(np.diff(bounds)).tolist()
        nearest, uphill = np.zeros((len(codes), len(LABELS)), np.intp), np.zeros(len(codes), np.intp)
        density = np.zeros(len(codes), np.float32)
        for at in range(0, len(codes), _IN_CACHE):
            rows = slice(at, at + _IN_CACHE)
            closeness = left[rows] @ right
            for label in present:
                nearest[rows, label] = bounds[label] + closeness[:, bounds[label] : bounds[label + 1]].argmax(
                    1
                )
            terms = np.clip(closeness, -30, 0)
            # The nearest exemplar's own term is left out, as it is from that exemplar's density.
            density[rows] = np.exp(terms, out=terms) @ right[-1] - terms.max(axis=1)
            np.multiply(self.density < density[rows, None] * 0.999, np.float32(1e4), out=terms)
            uphill[rows] = np.subtract(closeness, terms, out=terms).argmax(axis=1)

        distance = np.full(nearest.shape, np.inf)
        distance[:, present] = np.linalg.norm(here[:, None] - exemplars[nearest[:, present]], axis=-1)
        taught_fault = self.taught[nearest[:, FAULT]] & (distance.argmin(axis=1) == FAULT)
        decision = np.column_stack([density, np.linalg.norm(here - exemplars[uphill], axis=1)])
        return Placement(self.labels[self.peak[uphill]], nearest, distance, taught_fault, decision)
