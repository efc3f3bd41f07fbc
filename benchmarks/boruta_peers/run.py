"""Fit boruta-fru or BorutaPy, and print the seconds of the fit.

    python run.py {fru,borutapy} TABLE.csv SEED THREADS

The last column of the table is the class.
"""

import sys
import time

import pandas as pd

peer, table_path = sys.argv[1:3]
seed, thread_count = map(int, sys.argv[3:])
table = pd.read_csv(table_path)
X, y = table.iloc[:, :-1], table.iloc[:, -1]
if peer == "fru":
    from boruta_fru import Boruta

    selector = Boruta(seed=seed, threads=thread_count)
    if X.isin([0, 1]).all(axis=None):
        X = X.astype(bool)
    y = y.astype(str).astype("category")
else:
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(n_jobs=thread_count)
    selector = BorutaPy(forest, n_estimators=500, alpha=0.01, two_step=False, random_state=seed)
    X, y = X.to_numpy("float32"), y.to_numpy()
start_time = time.perf_counter()
selector.fit(X, y)
print(time.perf_counter() - start_time)
