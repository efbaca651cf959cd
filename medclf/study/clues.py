"""All that may tell whose a row is, and the keys and orders that can be drawn from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from medclf.core.dataset import KEY, PATIENT_FROM, Column, is_audited
from medclf.core.groups import value_numbers
from medclf.io import roles
from medclf.study.keys import Key, is_called_site, keys_in
from medclf.study.names import natural_order
from medclf.study.neighbours import FEW_VALUES, Scaling

MOST_SOURCES = 40  # columns searched for keys, from each end of the table
FOLDER_LEVELS = 4
_SPLIT_FOLDER = rf"(?i)(^|/)(?:(?:{'|'.join(roles.SPLITS)})/)+"


@dataclass(frozen=True, kw_only=True)
class Clues:
    """`n` rows: what they are called, what was measured of them, and their classes."""

    rows: pl.DataFrame  # id, and whichever exist of patient, split and meta_*
    X: np.ndarray  # (n, p) predictors, or numbers that describe each picture
    columns: tuple[Column, ...] = ()  # of `X`; none for pictures
    y: np.ndarray  # (n,) class numbers
    users_columns: bool = False  # whether the predictors are the user's, so may hide a key
    patient_column: str = "patient"  # as the input called it

    @cached_property
    def scaling(self) -> Scaling:
        """What standardises `X`."""
        return Scaling.of(self.X)

    @cached_property
    def authority(self) -> str:
        """Who named the patients: option, labels, header, column, name or folder. Or none."""
        if PATIENT_FROM not in self.rows:
            return "column"
        return str(self.rows[PATIENT_FROM].drop_nulls().mode().sort().first() or "column")

    @cached_property
    def of_files(self) -> bool:
        """Whether the rows come from files, so that their ids are paths."""
        return any(name in self.rows for name in ("path", "meta_digest"))

    @cached_property
    def texts(self) -> dict[str, pl.Series]:
        """The columns that neither predict nor have a role, under the user's names for them."""
        carried = [column for column in self.rows if column.name.startswith(KEY)]
        return {c.name.removeprefix(KEY): c.cast(str) for c in carried}

    @cached_property
    def ids(self) -> pl.Series:
        """The name of each row or its file, without the folder of its split."""
        ids = self.rows.get_column("meta_recording", default=self.rows["id"]).cast(str)
        if not self.of_files:
            return ids
        return ids.str.replace(r"#\d+$", "").str.replace_all(_SPLIT_FOLDER, "${1}")

    @cached_property
    def files(self) -> np.ndarray:
        """A number from 0 for each row, shared by the parts of one recording or scan."""
        whole = self.rows.select("^meta_(recording|scan)$").get_columns()
        numbers = value_numbers(whole[0]) if whole else np.arange(len(self.y))
        return np.unique(numbers, return_inverse=True)[1]

    def named_sites(self) -> dict[str, pl.Series]:
        """The predictors that are called a site or a device, and are codes of one."""
        return {
            column.name: self._as_text(index)
            for index, column in enumerate(self.columns)
            if is_called_site(column.name) and self._is_coded[index]
        }

    def keys(self) -> Iterator[Key]:
        """Every candidate for a key; of those that divide the rows alike, the likeliest first."""
        if "patient" in self.rows:
            patients = self.rows["patient"]
            yield from keys_in(patients, f"`{self.patient_column}`", column="patient", in_id=True)
        for name, texts in _from_both_ends(list(self.texts.items())):
            yield from keys_in(texts, f"`{name}`", column=name)
        if self.of_files:
            yield from self._keys_in_paths()
        else:
            yield from keys_in(self.ids, "`id`", column="id", in_id=True)
        if self.users_columns:
            for index in _from_both_ends(np.flatnonzero(self._is_coded).tolist()):
                if len(np.unique(self._sample[:, index])) >= FEW_VALUES:
                    name = self.columns[index].name
                    yield from keys_in(
                        self._as_text(index), f"`{name}`", column=name, predictor=index
                    )

    def facts(self) -> Iterator[Key]:
        """Carried columns of many values, since a labels file may call its patients anything."""
        for column in self.rows:
            plain = column.dtype == pl.String or column.dtype.is_integer()
            if plain and is_audited(column.name) and column.n_unique() >= FEW_VALUES:
                name = column.name.removeprefix("meta_")
                yield next(keys_in(column.cast(str), f"`{name}`", column=name))

    def orders(self) -> Iterator[tuple[str, np.ndarray]]:
        """The orders in which a patient's rows may follow one another, each with its name."""
        if self.of_files:
            yield "their names", natural_order(self.ids)
            if self.ids.str.contains("/", literal=True).any():
                yield "their names", natural_order(self.ids.str.replace(r"^.*/", ""))
        else:
            yield "the table", np.arange(len(self.y))
        counters = {"id": self.rows["id"]} if not self.of_files else {}
        if "patient" in self.rows:
            counters[self.patient_column] = self.rows["patient"]
        for name, texts in _from_both_ends(list((counters | self.texts).items())):
            if texts.n_unique() > 0.9 * len(texts):
                yield f"`{name}`", natural_order(texts)

    def _keys_in_paths(self) -> Iterator[Key]:
        levels = self.ids.str.split("/")
        yield from keys_in(levels.list.last(), "the file's name", in_id=True)
        depth = int(levels.list.len().to_numpy().max())
        for level in range(2, min(depth, FOLDER_LEVELS + 1) + 1):
            folders = levels.list.get(-level, null_on_oob=True)
            yield from keys_in(folders, "the folder's name", in_id=True)
        if depth > 1:
            yield from keys_in(self.ids, "the file's path", in_id=True)

    @property
    def _sample(self) -> np.ndarray:
        return self.X[:: len(self.X) // 2000 + 1]

    @cached_property
    def _is_coded(self) -> np.ndarray:
        """Whether each predictor is nominal or holds whole numbers."""
        return ((self._sample == np.rint(self._sample)) | np.isnan(self._sample)).all(axis=0)

    def _as_text(self, index: int) -> pl.Series:
        numbers = pl.Series(self.X[:, index], nan_to_null=True).cast(pl.Int64, strict=False)
        values = self.columns[index].values
        return pl.Series(values).gather(numbers) if values else numbers.cast(str)


def _from_both_ends[Item](items: list[Item]) -> list[Item]:
    return items if len(items) <= 2 * MOST_SOURCES else items[:MOST_SOURCES] + items[-MOST_SOURCES:]
