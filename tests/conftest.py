import os

os.environ["MPLBACKEND"] = "agg"
# The matrices here are small, and BLAS threads would only spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
