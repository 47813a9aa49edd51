"""How large a problem may be, checked before anything of that size is allocated."""

from tvnets.core.errors import DataError
from tvnets.core.layout import Layout

MAX_SERIES = 6_000  # the contemporaneous network costs the cube of this
MAX_COLUMNS = 24_000  # series × (lags + 1): one matrix of moments then takes 4.6 GB
MOMENT_COPIES = 4  # held at once: the sum so far, a block's, their sum, and a solver's scaled copy
SMALL_JOB = 1e8  # bytes, which any machine has
SIDEWAYS = "If each row is a series and each column a time, the table is sideways: transpose it."


def check_size(n_series: int, lags: int, rows: int, copies: int = MOMENT_COPIES) -> None:
    """Refuse a table that looks sideways, or a problem past the stated limits or this machine's memory."""
    shape = f"The table has {n_series:,} series and {rows:,} rows"
    hint = f" {SIDEWAYS}" if n_series > rows else ""
    # Lets through the widest real tables, such as 4,000 genes at 67 times or 500 at 20.
    if n_series > 2 * rows**2 and rows > 1:
        raise DataError(f"{shape}, too few rows for so many series.{hint} Otherwise choose fewer series.")
    if n_series > MAX_SERIES:
        raise DataError(f"{shape}, and the limit is {MAX_SERIES:,} series. Choose fewer with `columns`.{hint}")
    columns = Layout(n_series, lags).width
    way_out = f"Use fewer lags or fewer series.{hint}"
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{shape}. With lags={lags}, series × (lags + 1) is {columns:,}. The limit is {MAX_COLUMNS:,}. {way_out}"
        )
    check_memory(8 * copies * columns**2, f"Fitting {n_series:,} series with lags={lags}", way_out)


def check_memory(size: float, what: str, way_out: str) -> None:
    """Refuse a job of `size` bytes that this machine cannot hold."""
    if size <= SMALL_JOB:
        return
    import psutil

    if size > (memory := psutil.virtual_memory().total):
        raise DataError(f"{what} needs about {size / 1e9:,.1f} GB, and this machine has {memory / 1e9:.1f}. {way_out}")
