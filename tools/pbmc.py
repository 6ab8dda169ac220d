"""Writes www/pbmc.h5ad from the 700 cells that scanpy 1.11.5 ships (10x Genomics; Zheng et al. 2017).

Usage: python tools/pbmc.py PATH/TO/scanpy/datasets/10x_pbmc68k_reduced.h5ad
"""

import sys
from pathlib import Path

import anndata


def main(source_path: str) -> None:
    source_data = anndata.read_h5ad(source_path)
    output_data = anndata.AnnData(
        X=source_data.raw.X,
        obs=source_data.obs[["bulk_labels", "phase", "louvain"]].rename(columns={"bulk_labels": "cell_type"}),
        var=source_data.raw.var[[]],
        obsm={"X_umap": source_data.obsm["X_umap"].astype("float32")},
    )
    output_data.write_h5ad(Path(__file__).parent.parent / "www/pbmc.h5ad", compression="gzip", compression_opts=9)


if __name__ == "__main__":
    main(sys.argv[1])
