"""The sizes at which the package changes method, or refuses. docs/large-data.md lists them."""

MOST_BYTES = 8 * 2**30  # for any one purpose

# Past either of these, X is never copied and no square matrix is formed.
MOST_DENSE_COLUMNS = 10_000
MOST_DENSE_SIDE = 5_000

MOST_SPIKED_COLUMNS = 30_000  # a spike gives every coefficient a value in every draw

MOST_STORED_CELLS = 4000 * MOST_DENSE_COLUMNS  # chains x draws x columns, before draws go sparse

FEWER_TERMS = "Give the model prior a smaller expected_size, or a max_size."
FEWER_COLUMNS = f"With at most {MOST_DENSE_SIDE:,} columns, any number of rows will do."


def is_huge(rows: int, columns: int) -> bool:
    return columns > MOST_DENSE_COLUMNS or min(rows, columns) > MOST_DENSE_SIDE


def has_room_for_spikes(rows: int, columns: int) -> bool:
    """With the rows as they stand after the reduction."""
    return rows <= MOST_DENSE_SIDE + 1 and columns <= MOST_SPIKED_COLUMNS


def require_memory(size: float, purpose: str, remedy: str = "") -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"{purpose} would need {size / 2**30:,.1f} GB of memory, and the limit is "
            f"{MOST_BYTES // 2**30} GB. {remedy}".strip()
        )


def require_room_for_draws(cells: int) -> None:
    remedy = "Store fewer draws. In sample(), target_mcse buys precision without storing more."
    require_memory(25 * cells, "Storing these draws", remedy)


def too_many_members(most: int) -> str:
    return (
        f"The chain reached a model of over {most:,} columns, the most it can hold. {FEWER_TERMS}"
    )
