"""Time scikit-learn's MLPClassifier for each epoch, at its best count of threads.

    sklearn_mlp.py TABLE.csv DTYPE DIVISOR EPOCHS HIDDEN...

The last column is the label. Prints one line of JSON.
"""

import json
import os
import sys
import time
import warnings

import pandas
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore")
table = pandas.read_csv(sys.argv[1]).to_numpy()
inputs, labels = (table[:, :-1] / float(sys.argv[3])).astype(sys.argv[2], order="C"), table[:, -1]
epochs, hidden = int(sys.argv[4]), [int(units) for units in sys.argv[5:]]

times = []
for threads in sorted({1, os.cpu_count()}):
    with threadpool_limits(threads):
        began = time.perf_counter()
        MLPClassifier(hidden, max_iter=epochs, n_iter_no_change=epochs, random_state=0).fit(inputs, labels)
        times.append(time.perf_counter() - began)
print(json.dumps({"peer": "scikit-learn", "solve_s": min(times) / epochs}))
