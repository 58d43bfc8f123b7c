"""Prints each peer's time over bootjack's. Words on the command line choose jobs by name.

python benchmarks/speed.py [WORD ...]
"""

import sys
import warnings

import core_jobs
import design_jobs
import model_jobs
import scheme_jobs
from timing import report

SUITES = [core_jobs, scheme_jobs, design_jobs, model_jobs]


def main(words: list[str]) -> int:
    warnings.simplefilter("ignore")
    print("| Job | bootjack | Peer's time over ours | Floor |\n|---|---|---|---|")
    jobs = (job for suite in SUITES for job in suite.jobs())
    met = [report(job) for job in jobs if not words or any(word in job.name for word in words)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
