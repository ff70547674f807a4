"""Kernels for NVIDIA GPUs, through CuPy. Each `.py` file launches those of the `.cu` file of its name."""
