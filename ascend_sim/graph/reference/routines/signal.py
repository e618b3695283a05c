"""The short-time Fourier transform, and its windows."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import require, scalar
from ascend_sim.graph.reference.table import routine, shape_rule
from ascend_sim.runtime.tensor import Shape


def _frames(signal: Array, frame_step: Array, window: Array | None, frame_length: Array | None) -> Array:
    """The frames as a view: [batch, frame, 1 or 2, sample]."""
    if signal.ndim == 2:  # exporters leave out the last axis of a real signal
        signal = signal[..., None]
    require(signal.ndim == 3 and signal.shape[2] in (1, 2), f"a signal is [batch, length, 1 or 2], not {signal.shape}")
    step = scalar("frame_step", frame_step)
    length = scalar("frame_length", frame_length, signal.shape[1] if window is None else window.size)
    fits = step > 0 and 0 < length <= signal.shape[1] and (window is None or window.shape == (length,))
    require(fits, f"frames of {length}, {step} apart, do not fit the signal or the window")
    return sliding_window_view(signal, length, 1)[:, ::step]


def _bins(frames: Array, onesided: int) -> int:
    return int(frames.shape[-1] // 2 + 1 if onesided else frames.shape[-1])


@routine("STFT")
def stft(
    signal: Array, frame_step: Array, window: Array | None = None, frame_length: Array | None = None, *, onesided: int
) -> Array:
    parts = _frames(signal, frame_step, window, frame_length)
    frames = parts[:, :, 0] if parts.shape[2] == 1 else parts[:, :, 0] + 1j * parts[:, :, 1]
    spectra = np.fft.fft(frames if window is None else frames * window)[..., : _bins(frames, onesided)]
    return np.stack([spectra.real, spectra.imag], -1)


@shape_rule("STFT", reads=(1, 3))
def stft_shape(
    signal: Array, frame_step: Array, window: Array | None = None, frame_length: Array | None = None, *, onesided: int
) -> list[Shape]:
    frames = _frames(signal, frame_step, window, frame_length)
    return [(*frames.shape[:2], _bins(frames, onesided), 2)]


_COSINE_TERMS = {"HannWindow": (0.5, -0.5), "HammingWindow": (25 / 46, -21 / 46), "BlackmanWindow": (0.42, -0.5, 0.08)}


@routine(*_COSINE_TERMS)
def cosine_window(size: Array, *, op_type: str, periodic: int, alpha: float | None = None, beta: float = 0) -> Array:
    """From opset 29, HammingWindow has its two weights as attributes."""
    terms = _COSINE_TERMS[op_type] if alpha is None else (alpha, -beta)
    count = int(scalar("size", size))
    require(count >= 0, f"size cannot be negative, but is {count}")
    phases = 2 * np.pi * np.arange(count) / (count if periodic else count - 1)
    return np.asarray(sum(weight * np.cos(k * phases) for k, weight in enumerate(terms)))
