"""Time agglo beside its peers, check each result, and print the ratios as Markdown.

python benchmarks/compare.py [SECTION ...] [--json benchmarks/results.json]
python benchmarks/compare.py sweep --seed 1 --cases 100
python benchmarks/compare.py --show benchmarks/results.json

The exit status is 1 if a result was wrong or a call failed. A missed goal does not change it.
"""

import argparse
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from harness import results, settings
from sections import DEFAULT, RANDOM, SECTIONS, random_cases


def parse():
    names = [*SECTIONS, *RANDOM]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("sections", nargs="*", help=f"{', '.join(names)} (default: all but the last five)")
    add("--tiny", action="store_true", help="small sizes and no repeats, to see that it runs")
    add("--only", default="", metavar="SUBSTRING", help="only the rows whose case contains this")
    add("--json", type=Path, metavar="FILE", help="add or replace these results in FILE")
    add("--show", type=Path, metavar="FILE", help="print FILE's tables, without timing")
    add("--embeddings", type=Path, metavar="FILE.npy", help="real embeddings, where enough")
    add("--points-2d", type=Path, metavar="FILE", help="real 2-D points, as .npy or text")
    add("--higra-python", type=Path, metavar="FILE", help="a Python that has Higra, for graphs")
    add("--seed", type=int, default=0, help="of sweep and cliffs (default: 0)")
    add("--cases", type=int, default=100, help="in those (default: 100)")
    add("--max-n", type=int, help="in those (default: 10000 and 300000)")
    options = parser.parse_intermixed_args()
    if unknown := set(options.sections) - set(names):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(names)}")
    for path in (options.show, options.embeddings, options.points_2d, options.higra_python):
        if path and not path.is_file():
            parser.error(f"no such file: {path}")
    if options.max_n is not None and options.max_n < 5:
        parser.error("--max-n must be at least 5")
    return options


def print_table(name, title, rows):
    """Print each row as it arrives, and return them all."""
    printed = []
    for row in rows:
        if not printed:
            print(f"\n### {title} (`{name}`)\n\n{results.HEADER}")
        print(row, flush=True)
        printed.append(row)
    if any(row.margin for row in printed):
        print(f"\n{results.tally(printed)}")
    return printed


def show(options):
    stored = results.load(options.show)
    if missing := set(options.sections) - set(stored):
        sys.exit(f"{options.show} has no section {', '.join(missing)}.")
    names = options.sections or list(stored)
    print(*dict.fromkeys(stored[name]["machine"] for name in names), sep="\n")
    for name in names:
        rows = [row for row in stored[name]["rows"] if options.only in row.case]
        print_table(name, stored[name]["title"], rows)


def measured(cases, only, failures):
    for case, measure in cases:
        if only in case:
            try:
                yield replace(measure(), case=case)
            except Exception:  # one wrong result must not cost the rest of a long run
                failures.append(case)
                print(f"FAILED: {case}\n{traceback.format_exc()}", file=sys.stderr)


def run(options):
    settings.tiny = options.tiny
    settings.embeddings, settings.points_2d = options.embeddings, options.points_2d
    settings.higra_python = options.higra_python
    machine = results.machine() + ", tiny sizes" * options.tiny
    print(machine)
    everything, failures = [], []

    def is_unselected(row):
        return options.only not in row.case

    for name in options.sections or DEFAULT:
        start = time.perf_counter()
        if name in RANDOM:
            section, max_n, title = RANDOM[name]
            title, max_n = f"{title}, seed {options.seed}", settings.size(options.max_n or max_n)
            cases = random_cases(section, options.seed, options.cases, max_n)
            cases = tqdm(cases, total=options.cases, disable=None, leave=False)
            rows = sorted(measured(cases, options.only, failures), key=lambda row: row.margin)
        else:
            title, rows = SECTIONS[name].__doc__, measured(SECTIONS[name](), options.only, failures)
        if rows := print_table(name, title, rows):
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
            everything += rows
            if options.json:
                section = {"title": title, "machine": machine, "rows": rows}
                results.save(options.json, name, section, keep=is_unselected)
    if failures:
        sys.exit("Wrong or failed:\n" + "\n".join(failures))
    if not everything:
        sys.exit(f"No case contains {options.only!r}.")


if __name__ == "__main__":
    options = parse()
    (show if options.show else run)(options)
