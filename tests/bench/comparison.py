"""How a benchmark reports two programs that were measured in turns."""
import statistics

WITHIN_5_PERCENT = (0.95, 1.05)


def verdict(ratios: list[float], target: tuple[float, float] | None = None) -> str:
    ratio = statistics.median(ratios)
    figures = f"median ratio {ratio:.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    if target is None:
        return figures
    least, most = target
    return f"{figures}; target {least} to {most}: {'met' if least <= ratio <= most else 'MISSED'}"


def compared(pairs: list[tuple[float, float]], programs: tuple[str, str], unit: str,
             target: tuple[float, float] | None = None) -> str:
    medians = [f"{program} {statistics.median(figures):.2f} {unit}" for program, figures in zip(programs, zip(*pairs))]
    return ", ".join([*medians, verdict([ours / theirs for ours, theirs in pairs], target)])


def at_most(what: str, figure: float, most: float) -> str:
    return f"{what}: {figure:.3g}; target at most {most:g}: {'met' if figure <= most else 'MISSED'}"
