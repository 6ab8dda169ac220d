"""Writes the simulated files in this directory. Requires anndata, h5py and scipy.

The values follow the formulas in tests/formats/expected.rs, so that the tests can compute every expected value.
"""

import os
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse

CELL_NAMES = [f"cell{cell}" for cell in range(12)]
GENE_NAMES = [f"gene{gene}" for gene in range(7)]
GENE_IDS = [f"ENSG{gene}" for gene in range(7)]
CELL_TYPES = np.array(["B", "T", "NK"])
CELL_TYPE_CODES = np.arange(12, dtype="i1") % 3
COUNTS = np.fromfunction(lambda cell, gene: (cell * cell + 3 * gene + cell * gene) % 5, (12, 7), dtype="f4")

AXES = ["neuron", "stimulus", "time", "trial"]
STIMULUS_LEVELS = ["low", "mid", "high"]
BIN_TIMES = np.arange(5) * 0.05
RATES = np.fromfunction(
    lambda neuron, stimulus, time, trial: 1000 * neuron + 100 * stimulus + 10 * time + trial, (4, 3, 5, 2)
)
RATES[1, 2, :, 1] = np.nan


def write_hdf5(name: str, datasets: dict[str, Any], attributes: dict[str, dict[str, Any]] | None = None) -> None:
    with h5py.File(name, "w") as file:
        file.update(datasets)
        for path, values in (attributes or {}).items():
            file[path].attrs.update(values)


def to_byte_strings(strings: Any) -> np.ndarray:
    return np.array(strings, dtype="S")


def create_csr_datasets(group: str, dense_matrix: np.ndarray) -> dict[str, np.ndarray]:
    matrix = sparse.csr_matrix(dense_matrix)
    return {f"{group}/{name}": getattr(matrix, name) for name in ["data", "indices", "indptr"]}


def write_anndata_files() -> None:
    obs, var = (
        pd.DataFrame({"cell_type": CELL_TYPES[CELL_TYPE_CODES]}, CELL_NAMES),
        pd.DataFrame({"id": GENE_IDS}, GENE_NAMES),
    )
    ad.AnnData(COUNTS, obs, var).write("dense.h5ad", compression="lzf")
    ad.AnnData(sparse.csc_matrix(COUNTS), obs, var).write("csc.h5ad", compression="gzip")
    adata = ad.AnnData(np.log1p(COUNTS), obs, var, layers={"spliced": COUNTS, "unspliced": 2 * COUNTS})
    adata.raw = ad.AnnData(COUNTS, obs, var)
    adata[:, :4].copy().write("layers.h5ad")
    ad.AnnData(COUNTS.astype("f2"), obs, var).write("float16.h5ad")

    records = {
        "obs": np.rec.fromarrays([to_byte_strings(CELL_NAMES), CELL_TYPE_CODES], names="index,cell_type"),
        "var": np.rec.fromarrays([to_byte_strings(GENE_NAMES)], names="index"),
        "uns/cell_type_categories": to_byte_strings(CELL_TYPES),
    }
    matrix_attributes = {"h5sparse_format": "csr", "h5sparse_shape": COUNTS.shape}
    write_hdf5("anndata-0.6.h5ad", records | create_csr_datasets("X", COUNTS), {"X": matrix_attributes})
    columns = {
        "obs/_index": CELL_NAMES,
        "obs/cell_type": CELL_TYPE_CODES,
        "obs/__categories/cell_type": CELL_TYPES.tolist(),
    }
    frame_attributes = {"obs": {"_index": "_index", "column-order": ["cell_type"]}, "var": {"_index": "_index"}}
    write_hdf5("anndata-0.7.h5ad", columns | {"X": COUNTS, "var/_index": GENE_NAMES}, frame_attributes)

    # Chunks that were never written take no space, and read as the fill value.
    matrix_attributes = {"encoding-type": "csr_matrix", "shape": (3_000, 100_000)}
    write_hdf5("oversized.h5ad", {"X/indptr": np.arange(3_001, dtype="i4") * 100_000}, {"X": matrix_attributes})
    with h5py.File("oversized.h5ad", "a") as file:
        file.create_dataset("X/data", (300_000_000,), "f4", chunks=(1 << 20,), fillvalue=1)
        file.create_dataset("X/indices", (300_000_000,), "i4", chunks=(1 << 20,))
        file.create_dataset("layers/dense", (3_000, 100_000), "f4", chunks=(100, 1_000), fillvalue=1)
    with h5py.File("oversized.loom", "w") as file:
        file.create_group("col_attrs")
        file.create_dataset("matrix", (3_000, 100_000), "u1", chunks=(100, 1_000), fillvalue=1)


def write_native_oversized_files() -> None:
    """Writes matrices of 4.8 billion values, which exceed the limit of a native build too."""
    shape = (3_000, 1_600_000)
    offsets = np.arange(shape[0] + 1, dtype="i8") * shape[1]
    write_hdf5("oversized-native.h5ad", {"X/indptr": offsets}, {"X": {"encoding-type": "csr_matrix", "shape": shape}})
    with h5py.File("oversized-native.h5ad", "a") as file:
        file.create_dataset("X/data", (offsets[-1],), "f4", chunks=(1 << 20,), fillvalue=1)
        file.create_dataset("X/indices", (offsets[-1],), "i4", chunks=(1 << 20,))
        file.create_dataset("layers/dense", shape, "f4", chunks=(100, 1_000), fillvalue=1)
    with h5py.File("oversized-native.loom", "w") as file:
        file.create_group("col_attrs")
        file.create_dataset("matrix", shape, "u1", chunks=(100, 1_000), fillvalue=1)


def write_other_cell_formats() -> None:
    datasets = {
        "GRCh38/barcodes": to_byte_strings(CELL_NAMES),
        "GRCh38/gene_names": to_byte_strings(GENE_NAMES),
        "GRCh38/genes": to_byte_strings(GENE_IDS),
    }
    write_hdf5("10x-v2.h5", datasets | {"GRCh38/shape": [7, 12]} | create_csr_datasets("GRCh38", COUNTS))
    datasets = {
        "matrix/barcodes": to_byte_strings(CELL_NAMES),
        "matrix/features/name": to_byte_strings(["CD3"] + GENE_NAMES),
        "matrix/features/id": to_byte_strings(["CD3"] + GENE_IDS),
        "matrix/features/feature_type": to_byte_strings(["Antibody Capture"] + 7 * ["Gene Expression"]),
    }
    write_hdf5(
        "10x-v3.h5", datasets | {"matrix/shape": [8, 12]} | create_csr_datasets("matrix", np.c_[np.ones(12), COUNTS])
    )
    datasets = {
        "col_attrs/CellID": CELL_NAMES,
        "col_attrs/cell_type": CELL_TYPES[CELL_TYPE_CODES].tolist(),
        "row_attrs/Gene": GENE_NAMES,
    }
    write_hdf5("cells.loom", datasets | {"matrix": COUNTS.T, "row_attrs/Accession": GENE_IDS})
    labels = {
        "axes": ["gene", "cell"],
        "cell": CELL_NAMES,
        "gene": GENE_NAMES,
        "cell_type": CELL_TYPES[CELL_TYPE_CODES],
    }
    io.savemat("cells.mat", {"counts": COUNTS.T} | {name: np.array(values, object) for name, values in labels.items()})


def write_array_files() -> None:
    np.save("rates-fortran.npy", np.asfortranarray(RATES))
    variables = {
        "rates": RATES,
        "axes": AXES,
        "stimulus": STIMULUS_LEVELS,
        "time": BIN_TIMES,
        "neuron": 950_911_880 + np.arange(4),
    }
    np.savez_compressed("rates.npz", **variables)
    io.savemat("rates-v5.mat", variables)
    io.savemat(
        "rates-v7.mat", {"session": variables | {"stimulus": np.array(STIMULUS_LEVELS, object)}}, do_compression=True
    )
    io.savemat("padded.mat", {"firingRates": np.nan_to_num(RATES), "trialNum": np.isfinite(RATES[:, :, 0]).sum(2)})

    with h5py.File("rates-v73.mat", "w", userblock_size=512) as file:

        def write_variable(name: str, values: np.ndarray, matlab_class: str) -> h5py.Reference:
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
            return file[name].ref

        for name in ["rates", "time", "neuron"]:
            write_variable(name, np.array(variables[name], "f8"), "double")
        for name in ["axes", "stimulus"]:
            references = [
                write_variable(f"#refs#/{text}", np.array(list(text.encode()), "u2"), "char")
                for text in variables[name]
            ]
            write_variable(name, np.array(references, h5py.ref_dtype), "cell")
    with open("rates-v73.mat", "r+b") as binary_file:
        binary_file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_annotated_files() -> None:
    """Writes every kind of AnnData element, in the two ways that HDF5 stores the links of a group."""
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical(CELL_TYPES[CELL_TYPE_CODES], ["T", "NK", "B", "absent"], ordered=True),
            "depth": COUNTS.sum(axis=1) / 3,
            "well": np.arange(12, dtype="u2"),
            "is_doublet": np.arange(12) % 4 == 0,
            "age": pd.array([None, *range(11)], dtype="Int32"),
        }
        | {f"score{index}": np.arange(12.0) * index for index in range(8)},
        pd.Index(CELL_NAMES, name="barcode"),
    )
    adata = ad.AnnData(
        sparse.csc_matrix(COUNTS.astype("i4")),
        obs,
        pd.DataFrame({"id": GENE_IDS}, GENE_NAMES),
        layers={"logged": np.log1p(COUNTS).astype("f2")},
        obsm={"X_umap": COUNTS[:, :2], "X_latent": COUNTS[:, :3]},
        varm={"loadings": COUNTS.T},
        obsp={"distances": sparse.eye(12, format="csr")},
        uns={"ranking": np.rec.fromarrays([np.array(GENE_NAMES, dtype=object)], names="B"), "unset": None},
    )
    adata.raw = adata.copy()
    adata.write("annotated.h5ad")
    h5py.get_config().track_order = True
    adata.write("annotated-track-order.h5ad")
    h5py.get_config().track_order = False


def write_nwb_file() -> None:
    """Writes units.nwb, in which the unit at index `u` fires `u + 1` spikes 0.25 s after each trial's cue."""
    start_times = 100 + 4.0 * np.arange(6)
    cue_times = start_times + 1 + np.arange(6) % 2
    trials = {"id": np.arange(6), "start_time": start_times, "go_cue": cue_times, "side": 3 * ["left", "right"]}
    trials["cue_time"] = np.where(np.arange(6) == 5, np.nan, cue_times - start_times)
    units = {
        "units/id": [7, 9],
        "units/spike_times": np.r_[cue_times, np.repeat(cue_times, 2)] + 0.25,
        "units/spike_times_index": [6, 18],
    }
    write_hdf5("units.nwb", units | {f"intervals/trials/{name}": column for name, column in trials.items()})


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_anndata_files()
    write_annotated_files()
    write_native_oversized_files()
    write_other_cell_formats()
    write_array_files()
    write_nwb_file()
