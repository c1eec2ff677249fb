"""The peer: the same job from stock parts. `python -m benchmarks.stock RECORDINGS OUT [PROCESSES]`

It reads with `comtrade`, resamples with scipy, encodes in batches, and on each window of 1,500 runs
scikit-learn's PCA and `pydpc`. The encoder's weights are random, as its speed does not depend on them.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import comtrade
import numpy as np
from scipy.signal import resample
from scipy.special import expit

WINDOW, BATCH, POINTS, PEAKS = 1500, 250, 256, 12
CHANNELS = ("Ua", "Ub", "Uc", "Ia", "Ib", "Ic")
LAYERS = [
    np.random.default_rng(0).normal(0, wide**-0.5, (wide, narrow)).astype(np.float32)
    for wide, narrow in pairwise((len(CHANNELS) * POINTS, 128, 32))
]


def reader():
    return comtrade.Comtrade(use_numpy_arrays=True, ignore_warnings=True)


def form(recording):
    """Six channels of one length, each scaled by its peak."""
    rows = np.zeros((len(CHANNELS), POINTS), np.float32)
    places = [CHANNELS.index(name) for name in recording.analog_channel_ids]
    rows[places] = resample(np.nan_to_num(recording.analog), POINTS, axis=1)
    return (rows / (np.abs(rows).max(axis=1, keepdims=True) + 1e-9)).ravel()


def encode(forms):
    codes = np.asarray(forms)
    for weights in LAYERS:
        codes = expit(codes @ weights)
    return codes


def cluster(codes):
    """For each recording of a window, the place of its density peak."""
    from pydpc import Cluster  # Only the process that clusters pays for these imports.
    from sklearn.decomposition import PCA

    if len(codes) < 10 * PEAKS:
        return np.arange(len(codes))
    points = PCA(8).fit_transform(codes)
    found = Cluster(np.ascontiguousarray(points, np.float64), autoplot=False)
    found.assign(0, np.sort(found.delta)[-PEAKS - 1])
    return found.clusters[found.membership]


def read_batch(paths):
    recordings = [reader().load(path) for path in paths]
    times = [recording.trigger_timestamp.isoformat() for recording in recordings]
    return times, encode([form(recording) for recording in recordings])


def clean(paths, out, apply):
    batches = list(apply(read_batch, [paths[at : at + BATCH] for at in range(0, len(paths), BATCH)]))
    times = [time for batch, _ in batches for time in batch]
    codes = np.concatenate([batch for _, batch in batches])
    windows = np.split(np.argsort(times), range(WINDOW, len(paths), WINDOW))
    out.mkdir(parents=True, exist_ok=True)
    with (out / "verdicts.jsonl").open("w") as verdicts, (out / "events.jsonl").open("w") as events:
        for window, peaks in zip(windows, apply(cluster, [codes[window] for window in windows]), strict=True):
            for at, peak in zip(window.tolist(), window[peaks].tolist(), strict=True):
                print(json.dumps({"source": paths[at], "time": times[at], "event": peak}), file=verdicts)
                if at == peak:
                    print(json.dumps({"id": peak, "time": times[at]}), file=events)


def main(recordings, out, processes="1"):
    paths = sorted(str(path) for path in Path(recordings).rglob("*.cf[gf]"))
    if processes == "1":
        clean(paths, Path(out), map)
        return
    with ProcessPoolExecutor(int(processes)) as pool:
        clean(paths, Path(out), pool.map)


if __name__ == "__main__":
    main(*sys.argv[1:])
