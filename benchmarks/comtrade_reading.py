"""Reads the same recordings with gridsieve and with the `comtrade` package, and prints the CPU time."""

import time
from collections.abc import Callable
from typing import get_args

import comtrade
import numpy as np

from benchmarks.measure import Bench, judge, show
from gridsieve.formats.comtrade import Encoding, read_pair, waveforms, write_pair
from gridsieve.waveform import Waveform

RECORDINGS = 100
ROUNDS = 9
SAMPLES, RATE_HZ = 1312, 4096


def fleet(encoding: Encoding, count: int) -> list[tuple[bytes, bytes]]:
    """Noisy six-channel recordings, each with its own device, clock and multipliers."""
    random = np.random.default_rng(0)
    sines = np.sin(2 * np.pi * (50 * np.arange(SAMPLES) / RATE_HZ - np.arange(6)[:, None] / 3))
    pairs = []
    for number in range(count):
        samples = (sines + random.normal(0, 0.02, sines.shape)) * random.uniform(10, 9000, (6, 1))
        start_us = 1_780_000_000_000_000 + number * 1_234_567
        pairs.append(
            write_pair(
                Waveform(samples.astype(np.float32), RATE_HZ, 50),
                station="S1",
                device=f"FI{number}",
                start_us=start_us,
                trigger_us=start_us + 80_000,
                encoding=encoding,
            )
        )
    return pairs


def ours(cfg: bytes, dat: bytes) -> None:
    waveforms(read_pair(cfg, dat))


def peer(cfg: bytes, dat: bytes) -> None:
    reader = comtrade.Comtrade(use_numpy_arrays=True, ignore_warnings=True)
    reader.read(cfg.decode(), dat.decode() if b"ASCII" in cfg else dat)


def microseconds_each(read: Callable[[bytes, bytes], None], pairs: list[tuple[bytes, bytes]]) -> float:
    """The best of several rounds."""
    rounds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        for pair in pairs:
            read(*pair)
        rounds.append(time.process_time() - began)
    return min(rounds) / len(pairs) * 1e6


def main(bench: Bench) -> None:
    for encoding in get_args(Encoding):
        pairs = fleet(encoding, bench.size(RECORDINGS))
        our_us, peer_us = microseconds_each(ours, pairs), microseconds_each(peer, pairs)
        show(f"{encoding}, each recording", f"gridsieve {our_us:,.0f} µs, comtrade {peer_us:,.0f} µs")
        judge("faster", peer_us / our_us, "x", at_least=5)
