"""Users' words in the cells of a CSV file that dmp writes."""

# A spreadsheet runs a cell that starts with one of these.
_FORMULA = ("=", "+", "-", "@")


def as_csv_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA) else cell
