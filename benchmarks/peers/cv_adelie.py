"""adelie on glmnet's problem: each fold standardised on its own training samples, and a last fit on all."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np
import pandas as pd

folder, threads = Path(sys.argv[1]), os.cpu_count()
samples, penalties = pd.read_csv(folder / "samples.csv"), np.loadtxt(folder / "lambda.txt")
ages = samples["age"].to_numpy(np.float32)
x = np.fromfile(folder / "betas.f32", np.float32).reshape(-1, len(ages)).T
predicted = np.empty((len(penalties), len(ages)))
solving = 0
for fold in [*samples["fold"].unique(), None]:
    train = (samples["fold"] != fold).to_numpy()
    z = np.asfortranarray(x.T.compress(train, axis=1).T)
    mean = z.mean(axis=0)
    z -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", z, z) / len(z))
    z /= spread
    level, unit = ages[train].mean(), ages[train].std()
    start = time.perf_counter()
    fit = adelie.grpnet(
        adelie.matrix.dense(z, n_threads=threads),
        adelie.glm.gaussian((ages[train] - level) / unit),
        alpha=0.5,
        lmda_path=(penalties / unit).astype(np.float32),
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
    )
    solving += time.perf_counter() - start
    used = np.unique(fit.betas.indices)
    held_out = (x[:, used][~train] - mean[used]) / spread[used]
    predicted[:, ~train] = level + unit * (fit.betas[:, used] @ held_out.T + fit.intercepts[:, None])
(folder / "adelie.seconds").write_text(f"{solving:.1f}")
np.savetxt(sys.argv[2], np.square(predicted - ages).mean(axis=1))
