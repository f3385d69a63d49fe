import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.inference.guidance.graph_cut import segment_scribbles


def test_repeated_calls_give_the_same_mask():
    noise = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    image = cv2.resize(noise, (96, 96))
    scribbles = np.full((96, 96), UNKNOWN, np.uint8)
    scribbles[10:86, 20], scribbles[10:86, 76] = FOREGROUND, BACKGROUND
    first, *others = (segment_scribbles(image, scribbles) for _ in range(4))
    assert first[48, 20] == 255 and first[48, 76] == 0
    assert all((mask == first).all() for mask in others)
