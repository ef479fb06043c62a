"""Prints the rows of Markdown tables."""


def row(measure: str, *cells: float | str) -> None:
    shown = (cell if isinstance(cell, str) else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells)
    print(f"| {measure} | {' | '.join(shown)} |", flush=True)


def head(*columns: str) -> None:
    print()
    row("measure", *columns)
    print("|---" * (len(columns) + 1) + "|")
