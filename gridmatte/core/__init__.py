"""The mathematics of matting, shared by `apply`, `train` and `evaluate`."""
