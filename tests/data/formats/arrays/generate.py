"""Writes the fixtures of `trial_lists.rs` and `axis_names.rs` into the working directory. Needs h5py and SciPy."""

import itertools

import h5py
import numpy as np
from scipy import io, sparse

SIDES = ["left", "right", "left", "right"]
BIN_COUNTS = [5, 6, 5, 5]


def make_spikes(trial: int) -> np.ndarray:
    """Returns 3 neurons × time. The formula is that of `compute_spike` in `trial_lists.rs`."""
    return np.fromfunction(lambda neuron, time: (trial + 2 * neuron + time) % 3 == 0, (3, BIN_COUNTS[trial]))


def write_v5_file() -> None:
    trials = np.empty((1, len(SIDES)), [("side", object), ("spikes", object)])
    for trial, side in enumerate(SIDES):
        trials[0, trial] = side, sparse.csc_array(make_spikes(trial)) if trial % 2 else make_spikes(trial)
    io.savemat("trials-v5.mat", {"session": {"trial": trials}})


def write_v73_file() -> None:
    """Each field of a struct array is a dataset of references, without a class."""
    with h5py.File("trials-v73.mat", "w", userblock_size=512, libver=("v108", "v108")) as file:
        paths = (f"#refs#/{index}" for index in itertools.count())

        def write_value(values: np.ndarray, matlab_class: str) -> h5py.Reference:
            if sparse.issparse(values):
                node = file.create_group(next(paths))
                node["data"] = values.data
                node["ir"], node["jc"] = values.indices.astype("u8"), values.indptr.astype("u8")
                node.attrs["MATLAB_sparse"] = np.uint64(values.shape[0])
            else:
                node = file.create_dataset(next(paths), data=np.atleast_2d(values).T)
            node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
            return node.ref

        spikes = [make_spikes(trial).astype("u1") for trial in range(len(SIDES))]
        fields = {
            "side": [write_value(np.array(list(side.encode()), "u2"), "char") for side in SIDES],
            "spikes": [write_value(sparse.csc_array(x) if i % 2 else x, "logical") for i, x in enumerate(spikes)],
        }
        for name, references in fields.items():
            file[f"session/trial/{name}"] = np.array([references], h5py.ref_dtype).T
    with open("trials-v73.mat", "r+b") as binary_file:
        binary_file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


write_v5_file()
write_v73_file()
values = np.arange(24).reshape(4, 2, 3) / 4
np.savez_compressed("float16.npz", little=values.astype("<f2"), big=np.asfortranarray(values.astype(">f2")))
