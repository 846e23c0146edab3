import os

os.environ["MPLBACKEND"] = "agg"
# The matrices here are small, and BLAS threads would only spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Scripts, which the tests run in processes of their own.
collect_ignore = ["cuda/simulate.py", "cuda/compile_for_sm90.py"]
