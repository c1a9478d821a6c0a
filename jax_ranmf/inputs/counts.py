"""Whether a matrix of features holds counts, such as those of words, or measurements."""

from typing import Any

import numpy as np
from scipy import sparse

_FEWEST_COLUMNS = 16


def are_counts(matrix: Any) -> bool:
    """Whether a dense or sparse matrix is wide, and most of its cells are zero or missing."""
    rows, columns = matrix.shape
    filled = np.count_nonzero(np.nan_to_num(matrix.data if sparse.issparse(matrix) else matrix))
    return columns >= _FEWEST_COLUMNS and 2 * filled < rows * columns
