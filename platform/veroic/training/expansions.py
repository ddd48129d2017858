"""The columns that the observation model has beside the encoder's: landmarks and terms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics.pairwise import rbf_kernel

from veroic.control.network import Array
from veroic.control.observation import Kernel, Terms
from veroic.signals.types import NUM_TERM_BUCKETS

NUM_LANDMARKS = 128
MAX_LANDMARK_CANDIDATES = 10_000
MAX_TERMS = 60_000
MIN_TERM_ROWS = 2


class KernelExpansion:
    """Nystrom's features: a ridge penalty on them is a Gaussian process with an RBF kernel."""

    def __init__(self, inputs: Array, is_labelled: NDArray[np.bool_]) -> None:
        known = inputs[is_labelled]
        known = known[:: len(known) // MAX_LANDMARK_CANDIDATES + 1]
        landmarks, _ = kmeans_plusplus(known, min(NUM_LANDMARKS, len(known)), random_state=0)
        self._landmarks = landmarks.astype(np.float32)
        # The mean squared distance between two rows is twice the sum of the variances.
        self._sharpness = 1 / max(2 * float(known.var(axis=0).sum()), 1.0)
        landmarks = self._landmarks.astype(float)
        values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=self._sharpness))
        keep = values > 1e-6
        self._whitener = vectors[:, keep] / np.sqrt(values[keep])
        self.matrix: Array = rbf_kernel(inputs, landmarks, gamma=self._sharpness) @ self._whitener

    def served(self, weights: Array) -> Kernel:
        return Kernel(self._landmarks, self._sharpness, self._whitener @ weights)


class TermExpansion:
    """TF-IDF rows of unit length, over the terms that enough labelled rows share."""

    def __init__(self, terms: Sequence[NDArray[np.int32]], is_labelled: NDArray[np.bool_]) -> None:
        sizes = [len(row) for row in terms]
        buckets = np.concatenate(terms)
        starts = np.r_[0, np.cumsum(sizes)].astype(np.int32 if len(buckets) < 2**31 else np.int64)
        presence = sparse.csr_array(
            (np.ones(len(buckets), np.float32), buckets, starts), (len(terms), NUM_TERM_BUCKETS)
        )
        counts = presence.T @ is_labelled.astype(np.float32)
        commonest = np.argsort(-counts, kind="stable")[:MAX_TERMS]
        self._buckets = np.sort(commonest[counts[commonest] >= MIN_TERM_ROWS]).astype(np.int32)
        self._unseen_idf = float(_idf(1, is_labelled.sum()))
        self._idf = _idf(counts[self._buckets], is_labelled.sum()).astype(np.float16)
        idf = np.full(NUM_TERM_BUCKETS, self._unseen_idf, np.float32)
        idf[self._buckets] = self._idf
        lengths = np.sqrt(presence @ idf**2)
        self.matrix = presence[:, self._buckets]
        self.matrix.data *= self._idf[self.matrix.indices]
        self.matrix.data /= np.repeat(lengths, np.diff(self.matrix.indptr))

    def served(self, weights: Array) -> Terms:
        return Terms(self._buckets, self._idf, weights.astype(np.float16), self._unseen_idf)


def _idf(counts: Array | int, num_rows: float) -> Array:
    """The root of the usual IDF, which leaves more weight on common words such as "how"."""
    return np.asarray(np.sqrt(np.log(num_rows / counts) + 1))
