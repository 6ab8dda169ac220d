"""Checks exported .h5ad files with anndata. tests/formats/anndata_check.rs runs it.

Usage: python tools/check_anndata.py DIRECTORY

Each NAME.export.h5ad in DIRECTORY must be readable and writable. If there is a NAME.original.h5ad, the export must
equal it in every element and dtype, apart from the results of the run.
"""

import sys
import warnings
from collections.abc import Mapping
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

RAW_ATTRIBUTES = ("X", "var", "varm")
ANNDATA_ATTRIBUTES = (*RAW_ATTRIBUTES, "obs", "obsm", "obsp", "varp", "layers", "uns", "raw")


def assert_equal(actual: object, expected: object, path: str) -> None:
    has_same_type = type(actual) is type(expected) or (isinstance(actual, dict) and isinstance(expected, dict))
    assert has_same_type, f"{path}: expected {type(expected)}, but got {type(actual)}"
    if isinstance(actual, anndata.AnnData | anndata.Raw):
        for name in ANNDATA_ATTRIBUTES if isinstance(actual, anndata.AnnData) else RAW_ATTRIBUTES:
            assert_equal(getattr(actual, name), getattr(expected, name), f"{path}/{name}")
    elif isinstance(actual, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_column_type=False, obj=path)
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
        assert set(actual) == set(expected), f"{path}: expected the keys {list(expected)}, but got {list(actual)}"
        for key in expected:
            assert_equal(actual[key], expected[key], f"{path}/{key}")
    elif sparse.issparse(actual):
        for name in ("shape", "data", "indices", "indptr"):
            assert_equal(getattr(actual, name), getattr(expected, name), f"{path}/{name}")
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=path, strict=True)


def check_export(export_path: Path) -> None:
    exported_adata = anndata.read_h5ad(export_path)
    metadata = exported_adata.uns["unbraid"]
    assert "method=" in metadata["link"], f"uns/unbraid/link is {metadata['link']!r}"
    is_unused = np.isnan(exported_adata.obsm[metadata["latent_key"]]).all(axis=1)
    np.testing.assert_array_equal(is_unused, exported_adata.obs["unbraid_split"] == "unused")

    original_path = export_path.with_name(export_path.name.replace(".export.", ".original."))
    if original_path.exists():
        del exported_adata.obsm[metadata["latent_key"]], exported_adata.uns["unbraid"]
        del exported_adata.obs["unbraid_split"]
        exported_adata.obsm.pop("X_umap_unbraid", None)
        exported_adata.var = exported_adata.var.drop(columns="unbraid_gene", errors="ignore")
        for key in ("unbraid_effect", "unbraid_effect_high", "unbraid_effect_low"):
            del exported_adata.varm[key]
        assert_equal(exported_adata, anndata.read_h5ad(original_path), "")
    else:
        exported_adata.write_h5ad(export_path.with_suffix(".rewritten"))


def main(directory: Path) -> None:
    # Several fixtures have duplicate names or an old encoding on purpose.
    warnings.simplefilter("ignore")
    export_paths = sorted(directory.glob("*.export.h5ad"))
    assert export_paths, f"{directory} has no *.export.h5ad file"
    for export_path in export_paths:
        print(export_path.name, flush=True)
        check_export(export_path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
