"""What the networks are fed. None of it depends on the matrix's scale."""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.learning.runner import Singles
from twaa_uwb_localization.records import Complexes, Floats


def paper_feature_count(elements: int) -> int:
    return 2 * (elements - 1)


def soft_feature_count(elements: int) -> int:
    return 3 * elements * (elements - 1) // 2 + 2 * elements + 1


@compiled
def paper_features(matrices: Complexes, out: Singles) -> None:
    """The first row over its first entry, in real and imaginary parts (the paper's equation 11)."""
    for n in range(len(matrices)):
        scale = 1 / matrices[n, 0, 0].real
        for m in range(1, matrices.shape[1]):
            out[n, 2 * m - 2] = matrices[n, 0, m].real * scale
            out[n, 2 * m - 1] = matrices[n, 0, m].imag * scale


@compiled
def soft_features(matrices: Complexes, snapshots: Floats, most_snapshots: float, out: Singles) -> None:
    """The whole matrix, compressed so that a faint and a clean signal both fill the inputs' range.

    More snapshots than the network was trained for count as `most_snapshots`, which errs on the safe side.
    """
    elements = matrices.shape[1]
    for n in range(len(matrices)):
        noise = 1 / min(snapshots[n], most_snapshots)  # the variance of a coherence, with no signal
        out[n, 0] = math.log(noise)
        mean_level, column = 0.0, 1
        for i in range(elements):
            mean_level += math.log(matrices[n, i, i].real) / elements
        for i in range(elements):
            level = math.log(matrices[n, i, i].real) - mean_level
            out[n, column] = level
            out[n, column + 1] = level / math.sqrt(level * level + 16 * noise)
            column += 2
            for j in range(i):
                scale = 1 / (math.sqrt(matrices[n, i, i].real) * math.sqrt(matrices[n, j, j].real))
                real, imag = matrices[n, i, j].real * scale, matrices[n, i, j].imag * scale
                square = real * real + imag * imag
                softened = 1 / math.sqrt(square + 6 * noise)
                out[n, column] = real * softened
                out[n, column + 1] = imag * softened
                out[n, column + 2] = math.log((square + noise) / (max(1 - square, 0.0) + 0.003))
                column += 3
