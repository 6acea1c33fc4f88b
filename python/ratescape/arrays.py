"""The arrays that most modules pass around."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
