"""Rows that are copies of one another: equal values, or one picture flipped, resized or saved."""

import numpy as np

from medclf.core.dataset import FINGERPRINT
from medclf.core.fingerprints import SIDE, signs_of
from medclf.core.groups import link, link_pairs, row_numbers, value_numbers
from medclf.study.clues import Clues

# Equal rows are one measurement when chance would give fewer twins of that row than this. Rows of
# a few symptoms recur in different people; rows of measurements do not.
CHANCE_TWINS = 0.01
MANY_PATTERNS = 100  # with this many different rows, folds can keep equal ones together
# The same content under more patients than this, who have other samples too, is a blank (an empty
# tile, silence). Joining them all would leave nothing to split.
MOST_PATIENTS_OF_A_COPY = 3

SIMILARITY = 0.7  # the correlation of two fingerprints from which the pictures are one
HASH_TABLES = 32
MOST_COPIES = 16  # more alike pictures than this, if a tenth of all, are a look and not a picture
_WORDS = -(-(SIDE**2) // 64)
_BLOCK = 8192


class Copies:
    """The rows that share a file, a picture or a measurement."""

    def __init__(self, clues: Clues) -> None:
        rows, self._files = clues.rows, clues.files
        self._contents = [value_numbers(rows[n]) for n in ("meta_digest", "path") if n in rows]
        self.copied_pictures: int | None = None
        if FINGERPRINT in rows:
            pictures = picture_copies(signs_of(rows[FINGERPRINT].cast(str).to_list()))
            files = rows.get_column("path", default=rows["id"]).n_unique()
            self.copied_pictures = max(files - len(np.unique(pictures)), 0)
            self._contents.append(pictures)
        if clues.columns:
            self._contents.append(_equal_rows(clues.X, CHANCE_TWINS))

    def numbers(self, persons: np.ndarray) -> np.ndarray:
        """A number for each row, shared by its copies."""
        numbers = np.arange(len(persons))
        for content in self._contents:
            if (np.diff(np.sort(content)) == 0).any():
                numbers = link(numbers, _without_blanks(content, persons))
        return numbers

    def linked(self, persons: np.ndarray) -> np.ndarray:
        """People, joined where they share a recording or a copy."""
        return link(link(persons, self._files), self.numbers(persons))


def _without_blanks(content: np.ndarray, persons: np.ndarray) -> np.ndarray:
    content, count = np.unique(content, return_inverse=True)[1], int(persons.max()) + 1
    held, holder = np.divmod(np.unique(content * count + persons), count)
    has_own = np.bincount(holder, np.bincount(held)[held] == 1, count) > 0
    blank = np.bincount(held, has_own[holder]) > MOST_PATIENTS_OF_A_COPY
    return np.where(blank[content], -1 - np.arange(len(content)), content)


def chance_twins(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many rows of a table like `X` would equal each given row if columns were independent."""
    log_twins = np.full(len(rows), np.log(len(X)))
    for column in X.T:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        log_twins += np.log(counts[value[rows]] / len(X))
    return np.exp(log_twins)


def equal_rows(X: np.ndarray) -> np.ndarray:
    """A number for each row, shared by equal rows that are to stay in one fold.

    Different people may have given them, but an oversampled table looks just the same. Only where
    there are so few patterns that each must recur are equal rows let apart.
    """
    numbers = row_numbers(X)
    return numbers if numbers.max() >= MANY_PATTERNS else _equal_rows(X, 1.0)


def _equal_rows(X: np.ndarray, most_twins: float) -> np.ndarray:
    """Join only the equal rows of which chance would give fewer twins than that."""
    numbers = row_numbers(X)
    repeated = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
    if repeated.size:
        ordinary = repeated[chance_twins(X, repeated) >= most_twins]
        numbers[ordinary] = len(X) + ordinary
    return numbers


def picture_copies(signs: np.ndarray) -> np.ndarray:
    """A number for each of the fingerprints (n, SIDE, SIDE), shared by the copies of a picture.

    Each is hashed in all eight flips and quarter turns, by random samples of its bits. Only those
    that a hash puts side by side are compared, so the work grows as n log n.
    """
    count = len(signs)
    turns = _turns()
    flat = signs.reshape(count, -1)
    bits = np.stack([_packed(flat[:, turn] > 0) for turn in turns]).reshape(8 * count, _WORDS)
    bits = np.ascontiguousarray(bits.T)
    # A picture with hardly an edge, such as an empty tile, is like too many others.
    usable = np.flatnonzero(np.tile(np.count_nonzero(flat, axis=1) > SIDE, 8)).astype(np.uint64)
    words, rng = bits[:, usable], np.random.default_rng(0)
    pairs = [_alike_in_hash(words, usable, bits, count, rng) for _ in range(HASH_TABLES)]
    upright, turned = np.divmod(np.unique(np.concatenate(pairs)), 8 * count)
    common = flat.mean(axis=0, dtype=np.float32)
    alike = np.zeros(len(upright), bool)
    for start in range(0, len(upright), _BLOCK):
        part = slice(start, start + _BLOCK)
        turn, other = np.divmod(turned[part], count)
        first, second = flat[upright[part]], flat[other[:, None], turns[turn]]
        # What all pictures share, such as a dermatoscope's rim, is no evidence.
        alike[part] = _cosines(first - common, second - common[turns[turn]]) >= SIMILARITY
        alike[part] |= (first == second).all(axis=1)
    numbers = link_pairs(count, upright[alike], turned[alike] % count)
    crowded = np.bincount(numbers)[numbers] > max(MOST_COPIES, count / 10)
    return np.where(crowded, count + np.arange(count), numbers)


def _turns() -> np.ndarray:
    """For each flip and quarter turn, the upright one first, where each sign comes from."""
    places = np.arange(SIDE**2).reshape(SIDE, SIDE)
    return np.array([np.rot90(side, k).ravel() for side in (places, places.T) for k in range(4)])


def _packed(bits: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(bits), 8 * _WORDS), np.uint8)
    packed = np.packbits(bits, axis=1)
    padded[:, : packed.shape[1]] = packed
    return padded.view(np.uint64)


def _alike_in_hash(
    words: np.ndarray, numbers: np.ndarray, bits: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Pairs that sort side by side under one hash and share most bits, as upright * 8n + turned."""
    keys = np.zeros(len(numbers), np.uint64)
    # Each word gives the bits of a few places, and no place is used twice.
    places = rng.permutation(64)[: int(np.log2(8 * count)) + 2]
    for word, own in zip(words[:-1], np.array_split(places, _WORDS - 1), strict=True):
        keys |= word & np.uint64(sum(1 << place for place in own.tolist()))
    keys *= np.uint64(0x9E3779B97F4A7C15)
    keys = np.sort(keys >> np.uint64(32) << np.uint64(32) | numbers)
    hashes, order = keys >> np.uint64(32), keys.astype(np.uint32)
    found = []
    for lag in (1, 2, 3):  # an upright fingerprint comes first among those of its hash
        at = np.flatnonzero((hashes[lag:] == hashes[:-lag]) & (order[:-lag] < count))
        first, second = order[at].astype(np.int64), order[at + lag].astype(np.int64)
        differing = np.bitwise_count(bits[:, first] ^ bits[:, second]).sum(axis=0)
        kept = (differing < SIDE**2 * (1 - SIMILARITY) * 0.8) & (first != second % count)
        found.append(first[kept] * 8 * count + second[kept])
    return np.concatenate(found)


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / np.maximum(lengths, 1e-6)
