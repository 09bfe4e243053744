"""Time pyAgrum on many rows of evidence, reusing one engine.

    agrum_cases.py NETWORK.bif CASES.csv ROWS

Reads every posterior for each of the first ROWS cases, and prints one line of JSON.
"""

import csv
import itertools
import json
import sys
import time

import pyagrum

network = pyagrum.loadBN(sys.argv[1])
with open(sys.argv[2], newline="") as table:
    cases = [
        {network.idFromName(name): network.variable(name).index(state) for name, state in row.items() if state}
        for row in itertools.islice(csv.DictReader(table), int(sys.argv[3]))
    ]
nodes = list(network.nodes())

times = []
for threads in sorted({1, pyagrum.getNumberOfLogicalProcessors()}):
    pyagrum.setNumberOfThreads(threads)
    began = time.perf_counter()
    engine = pyagrum.LazyPropagation(network)
    for evidence in cases:
        engine.setEvidence(evidence)
        engine.makeInference()
        for node in nodes:
            engine.posterior(node)
    times.append(time.perf_counter() - began)
print(json.dumps({"peer": "pyAgrum", "solve_s": min(times)}))
