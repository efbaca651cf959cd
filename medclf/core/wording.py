"""Plain-text tables, for descriptions of files and models."""


def aligned(header: list[str], rows: list[list[str]]) -> str:
    """A plain-text table: the first column flush left, the others flush right."""
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in [header, *rows]
    )
