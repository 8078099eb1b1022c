"""What the fronts for JAX and TensorFlow share. It imports neither.

Both frameworks trace a program, and later call back into Python with real arrays. So an operation
is a `Kernel`, which says what it writes and then writes it, and a `Loss` joins kernels into a
forward and a backward pass. A `Front` supplies the few things that differ.
"""
