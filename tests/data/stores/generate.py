"""Writes the simulated files in this directory. Requires anndata, mudata, zarr 3, and h5py with HDF5 2.0.

The values follow the formulas in tests/formats/fixtures.rs.
"""

import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import anndata as ad
import h5py
import mudata
import numcodecs
import numpy as np
import pandas as pd
import zarr
from scipy import sparse

CELL_NAMES = [f"cell{cell}" for cell in range(12)]
GENE_NAMES = [f"gene{gene}" for gene in range(7)]
CELL_TYPES = ["B", "T", "NK"] * 4
COUNTS = np.fromfunction(lambda cell, gene: (cell * cell + 3 * gene + cell * gene) % 5, (12, 7), dtype="f4")
EMBEDDING = np.arange(24).reshape(12, 2) / 4


def create_anndata(matrix) -> ad.AnnData:
    obs = pd.DataFrame({"cell_type": pd.Categorical(CELL_TYPES)}, CELL_NAMES)
    return ad.AnnData(matrix, obs, pd.DataFrame(index=GENE_NAMES))


def create_annotated_anndata() -> ad.AnnData:
    adata = create_anndata(sparse.csr_matrix(COUNTS))
    adata.obs["is_treated"] = [True, False] * 6
    adata.obs["day"] = pd.array([1, None, 3] * 4, dtype="Int64")
    adata.obs["dose"] = np.array([0.1, 2.5] * 6, dtype="f2")
    adata.obsm["X_umap"] = EMBEDDING.astype("f2")
    return adata


def write_zipped_store(name: str, zarr_format: int, write_elements: Callable[[zarr.Group], None]) -> None:
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        with ad.settings.override(zarr_write_format=zarr_format):
            write_elements(zarr.open_group(directory, mode="w", zarr_format=zarr_format))
        for path in sorted(path for path in Path(directory).rglob("*") if path.is_file()):
            entry = zipfile.ZipInfo(path.relative_to(directory).as_posix())
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def write_format_2(root: zarr.Group) -> None:
    ad.io.write_elem(root, "/", create_annotated_anndata())
    for index, name in enumerate(["blosclz", "lz4", "zlib", "zstd"]):
        compressor = numcodecs.Blosc(name, shuffle=index % 3)
        root.create_array(f"layers/{name}", data=COUNTS.astype("f8"), chunks=(64, 4), compressors=compressor, order="F")


def write_format_3(root: zarr.Group) -> None:
    adata = create_annotated_anndata()
    adata.layers["spliced"], adata.layers["unspliced"] = sparse.csc_matrix(COUNTS), 2 * COUNTS
    ad.io.write_elem(root, "/", adata)
    root.create_array("layers/sharded", data=COUNTS, chunks=(4, 2), shards=(8, 4), compressors=zarr.codecs.BloscCodec())


def write_mudata() -> None:
    """The modalities have different cells, and the one with genes is neither the first nor the largest."""
    peak_names = [f"chr1:{start}-{start + 50}" for start in range(0, 900, 100)]
    atac = ad.AnnData(np.arange(45, dtype="f4").reshape(5, 9), var=pd.DataFrame(index=peak_names))
    atac.obs = pd.DataFrame({"cluster": list("aabba")}, ["other", "cell3", "cell2", "cell1", "cell0"])
    genes = create_anndata(np.log1p(COUNTS))
    genes.layers["counts"] = COUNTS
    genes.obs["batch"] = ["x"] * 6 + ["y"] * 6
    with mudata.set_options(pull_on_update=False):
        data = mudata.MuData({"atac": atac, "genes": genes})
        data.pull_obs(columns=["cell_type"])
        cell_numbers = np.array([int(name[4:]) if name != "other" else 99 for name in data.obs_names])
        data.obs["batch"] = np.where(cell_numbers % 2, "odd", "even")
        data.obsm["X_umap"] = np.column_stack([2 * cell_numbers, 2 * cell_numbers + 1]) / 4
        data.write("multiome.h5mu")


def write_layout_5() -> None:
    """Has a layer for each kind of chunk index, and a user block, which shifts all addresses."""
    with h5py.File("layout-5.h5ad", "w", libver="latest", userblock_size=512) as file:
        ad.io.write_elem(file, "/", create_anndata(COUNTS), dataset_kwargs={"compression": "gzip"})
        for name, chunks, maxshape in [
            ("single", (12, 7), None),
            ("fixed", (5, 3), None),
            ("extensible", (5, 3), (None, 7)),
            ("leaf", (10, 7), (None, None)),
            ("tree", (1, 1), (None, None)),
        ]:
            file.create_dataset(f"layers/{name}", data=COUNTS, chunks=chunks, maxshape=maxshape, compression="gzip")
        file.create_dataset("layers/unfiltered", data=COUNTS, chunks=(5, 3), maxshape=(None, None))


def write_float16() -> None:
    adata = create_annotated_anndata()
    adata.layers["big_endian"] = COUNTS.astype(">f2")
    adata.write("float16.h5ad")
    with h5py.File("float16.h5ad", "a") as file:
        file["X/data"] = file["X"].pop("data")[:].astype("f2")


def write_cellxgene() -> None:
    adata = create_anndata(COUNTS)
    columns = {"feature_length": [f"{1000 + gene}" for gene in range(7)], "feature_name": GENE_NAMES}
    adata.var = pd.DataFrame(columns, [f"ENSG{gene:011}" for gene in range(7)]).astype("category")
    adata.raw = adata.copy()
    adata.X = np.log1p(COUNTS)
    adata.write("cellxgene.h5ad")


def write_loom() -> None:
    labels = [b"R&D", b"&#947;&#x3b4; T & B; na&#239;ve", b"a&lt;b &c;"] * 4
    with h5py.File("vectors.loom", "w") as file:
        file["matrix"] = COUNTS.T
        file["row_attrs/Gene"] = np.array(GENE_NAMES, dtype="S")[None, :]
        file["col_attrs/CellID"] = np.array(CELL_NAMES, dtype="S")[:, None]
        file["col_attrs/cell_type"] = np.array(CELL_TYPES, dtype=h5py.string_dtype())[None, :]
        file["col_attrs/day"] = (np.arange(12) % 2)[:, None]
        file["col_attrs/label"] = np.array(labels)
        file["col_attrs/tsne"] = EMBEDDING


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_zipped_store("format-2.zarr.zip", 2, write_format_2)
    write_zipped_store("format-3.zarr.zip", 3, write_format_3)
    write_mudata()
    write_layout_5()
    write_float16()
    write_cellxgene()
    write_loom()
