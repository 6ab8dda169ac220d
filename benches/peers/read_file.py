"""`read_file.py FORMAT PATH` prints the seconds that Python takes to read PATH.

`read_file.py write-zarr MTX_PATH ZARR_PATH` converts a MatrixMarket file of genes × cells to an AnnData Zarr store.
"""

import sys
import time

import anndata
import pandas
import scipy.io
import zarr  # noqa: F401 (imported before the timing starts)

READERS = {
    "csv": lambda path: pandas.read_csv(path, index_col=0),
    "mtx": lambda path: scipy.io.mmread(path).T.tocsr(),
    "zarr": anndata.read_zarr,
}

command, path, *output_paths = sys.argv[1:]
if command == "write-zarr":
    anndata.AnnData(READERS["mtx"](path).astype("float32")).write_zarr(output_paths[0])
else:
    start_time = time.perf_counter()
    READERS[command](path)
    print(time.perf_counter() - start_time)
