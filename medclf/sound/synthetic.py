"""Synthetic breathing with wheezes and crackles, for the demo. It models no real patient."""

from collections.abc import Sequence

import numpy as np

from medclf.sound.conditioning import Signal
from medclf.sound.segments import Span

SAMPLE_RATE = 8000
KINDS = ("normal", "crackle", "wheeze", "both")


def breathing(kinds: Sequence[str], rng: np.random.Generator) -> tuple[Signal, list[Span]]:
    """One chest's recording at 8 kHz, with a cycle of each of the `kinds`, and their spans.

    Pace, timbre, loudness and the pitch of wheezes belong to the chest; none depends on the kinds.
    """
    pace, corner, pitch = rng.uniform(1.5, 2.4), rng.uniform(180, 320), rng.uniform(250, 600)
    cycles, spans, start = [], [], 0
    for kind in kinds:
        phase = np.linspace(0, 1, int(SAMPLE_RATE * pace * rng.uniform(0.85, 1.15)))
        inhaling, exhaling = _envelope(phase, 0.0, 0.4), _envelope(phase, 0.45, 0.95)
        cycle = _breath_noise(len(phase), corner, rng) * (0.1 + inhaling + 0.5 * exhaling)
        if kind in ("wheeze", "both"):
            angle = 2 * np.pi * np.cumsum(pitch * (1.15 - 0.25 * phase)) / SAMPLE_RATE
            cycle += rng.uniform(0.15, 0.8) * exhaling * (np.sin(angle) + 0.2 * np.sin(2 * angle))
        if kind in ("crackle", "both"):
            cycle += rng.uniform(2, 7) * _crackles(len(phase), rng)
        cycles.append(cycle)
        spans.append(Span(start / SAMPLE_RATE, (start + len(cycle)) / SAMPLE_RATE, kind))
        start += len(cycle)
    sound = np.concatenate(cycles) + rng.normal(0, 0.01, start)
    return sound * rng.uniform(0.2, 0.8) / np.abs(sound).max(), spans


def _envelope(phase: Signal, start: float, end: float) -> Signal:
    return np.sin(np.pi * np.clip((phase - start) / (end - start), 0, 1)) ** 2


def _breath_noise(length: int, corner: float, rng: np.random.Generator) -> Signal:
    """Noise of unit power that falls by 18 dB an octave above `corner` hertz."""
    size = 1 << length.bit_length()
    gains = (1 + (np.fft.rfftfreq(size, 1 / SAMPLE_RATE) / corner) ** 6) ** -0.5
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * gains)[:length]
    return noise / noise.std()


def _crackles(length: int, rng: np.random.Generator) -> Signal:
    """Damped oscillations of a few milliseconds, late in the breath in."""
    time = np.arange(SAMPLE_RATE // 50) / SAMPLE_RATE
    ring = np.sin(2 * np.pi * rng.uniform(350, 700) * time) * np.exp(-time / 0.002)
    impulses = np.zeros(length)
    places = rng.integers(length // 8, length * 2 // 5, rng.integers(5, 12))
    impulses[places] = rng.uniform(0.5, 1, len(places))
    return np.convolve(impulses, ring)[:length]
