"""Rows as Markdown tables, under a description of the machine."""

import math
import os
import platform
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from rows import COVEY, Row, Unit, quartiles

WIDTHS = (62, 36, 17, 20, 8, 4, 0)
SCALES: dict[Unit, list[tuple[float, str]]] = {
    "s": [(1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
    "/s": [(1, "/s")],
    "B/s": [(1e6, " MB/s")],
    "B": [(1e6, " MB"), (1e3, " kB"), (1, " B")],
    "%": [(0.01, "%")],
}
HELD = {True: "yes", False: "NO", None: "-"}


def table_line(*cells: str) -> str:
    return f"| {' | '.join(map(str.ljust, cells, WIDTHS))} |"


def table_head(ratio: str) -> str:
    titles = table_line("Work", "Fastest peer", "covey", ratio, "Target", "Held", "Others")
    return f"{titles}\n{re.sub('[^|]', '-', titles)}"


COLUMNS = table_head("Ratio (quartiles)")


def machine() -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cpus = f"{len(os.sched_getaffinity(0))} CPUs ({models[0] if models else platform.machine()})"
    return {
        "Hardware": f"{cpus}, {memory / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f}",
        "System": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}",
        "Python": f"{platform.python_implementation()} {platform.python_version()}",
    }


def heading(setting: dict[str, str], missing: dict[str, str], *, quick: bool) -> str:
    lines = [f"{name}: {text}" for name, text in setting.items()]
    lines += [f"Missing: {name} ({remedy})" for name, remedy in missing.items()]
    lines += ["Figures are medians; ± is half the distance between the quartiles."]
    lines += ["This is a quick run: its figures mean nothing."] * quick
    return "\n".join(lines)


def three_digits(number: float) -> str:
    decimals = 2 - math.floor(math.log10(number)) if number > 0 else 0
    return f"{number:,.{max(decimals, 0)}f}"


def amount(cost: float, unit: Unit) -> str:
    value = 1 / cost if unit.endswith("/s") else cost
    scale, suffix = next((each for each in SCALES[unit] if value >= each[0]), SCALES[unit][-1])
    return three_digits(value / scale) + suffix


def figure(row: Row, name: str) -> str:
    median = row.median(name)
    low, high = quartiles(row.samples[name])
    spread = f" ±{(high - low) / 2 / median:.0%}" if high > low and median else ""
    return amount(median, row.unit) + spread


def target(row: Row) -> str:
    if row.at_most is None:
        return "" if row.at_least is None else f"≥ {row.at_least:g}"
    return f"≤ {row.at_most:g}" if row.fastest_peer() else f"≤ {amount(row.at_most, row.unit)}"


def cells(row: Row, ratio: str, held: str) -> str:
    peer = row.fastest_peer()
    others = [name for name in sorted(row.samples, key=row.median) if name not in (COVEY, peer)]
    remarks = [f"{name} {amount(row.median(name), row.unit)}" for name in others] + row.notes
    fastest = f"{peer}, {figure(row, peer)}" if peer else ""
    ours = figure(row, COVEY)
    return table_line(row.title, fastest, ours, ratio, target(row), held, "; ".join(remarks))


def line(row: Row) -> str:
    ratio, text = row.ratio(), ""
    if ratio is not None and len(row.samples[COVEY]) == 1:
        text = three_digits(ratio)
    elif ratio is not None:
        low, high = map(three_digits, quartiles(row.ratios_by_round()))
        spread = f"noise {row.noise():.1%}" if row.or_within_noise else f"{low} to {high}"
        text = f"{three_digits(ratio)} ({spread})"
    return cells(row, text, HELD[row.held()])


def line_over_runs(rows: list[Row]) -> str:
    """Each figure is the median of the runs' medians."""
    medians = defaultdict(list)
    for row in rows:
        for name in row.samples:
            medians[name].append(row.median(name))
    notes = [*dict.fromkeys(note for row in rows for note in row.notes)]
    ratios = [ratio for row in rows if (ratio := row.ratio()) is not None]
    each = ", ".join(map(three_digits, ratios))
    text = f"{three_digits(statistics.median(ratios))} ({each})" if ratios else ""
    held = " ".join(HELD[row.held()] for row in rows)
    return cells(replace(rows[0], samples=medians, notes=notes), text, held)


def summary(runs: list[list[Row]]) -> str:
    by_title = defaultdict(list)
    for rows in runs:
        for row in rows:
            by_title[row.title].append(row)
    lines = []
    if len(runs) > 1:
        lines += [f"All {len(runs)} runs\n", table_head("Ratio (each run)")]
        lines += [*map(line_over_runs, by_title.values()), ""]
    judged = [row for rows in runs for row in rows if row.held() is not None]
    missed = Counter(row.title for row in judged if not row.held())
    targets = len({row.title for row in judged})
    lines += [f"{targets - len(missed)} of {targets} targets held in every run."]
    lines += [f"Missed in {count} of {len(runs)}: {title}" for title, count in missed.items()]
    return "\n".join(lines)
