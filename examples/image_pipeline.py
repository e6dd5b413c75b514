"""Filters frames with OpenCV's UMat. medianBlur has OpenCL kernels only for sizes 3 and 5, so at 7 it runs on the CPU.

On a CPU driver, set OPENCV_OPENCL_DEVICE=:CPU:0. An argument gives another size for the median.
"""

import sys

import cv2
import numpy as np

FRAMES = 30
median_size = int(sys.argv[1]) if len(sys.argv) > 1 else 7

frame = cv2.UMat(np.random.default_rng(1).integers(0, 256, (720, 1280, 3), dtype=np.uint8))
for _ in range(FRAMES):
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    smooth = cv2.medianBlur(grey, median_size)
    edges = cv2.absdiff(grey, smooth)
    _, mask = cv2.threshold(edges, 60, 255, cv2.THRESH_BINARY)
print(f"{np.count_nonzero(mask.get())} pixels stand out")
