"""IPython's history, without its database and the thread that writes it."""

from __future__ import annotations

from typing import Any

from IPython.core.history import HistoryManager

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


class MemoryHistory(HistoryManager):
    def new_session(self, conn: object = None) -> None:
        self.session_number = 1

    def end_session(self) -> None:
        """There is no database to tell."""

    def store_inputs(self, *arguments: Any, **options: Any) -> None:
        super().store_inputs(*arguments, **options)
        self.db_input_cache.clear()

    def select(self, query: dict[str, Any]) -> list[tuple[int, int, Any]]:
        from _kern_shim.core import history

        sources = self.input_hist_raw if query.get("raw") else self.input_hist_parsed
        results = self.output_hist_reprs
        return history.select(
            [(n, code, results.get(n)) for n, code in enumerate(sources) if code], query
        )

    def get_tail(
        self,
        n: int | None = 10,
        raw: bool = True,
        output: bool = False,
        include_latest: bool = False,
    ) -> Any:
        count = (10 if n is None else n) + (not include_latest)
        entries = self.select(
            {"hist_access_type": "tail", "n": count, "raw": raw, "output": output}
        )
        return entries if include_latest else entries[:-1]

    def search(
        self,
        pattern: str = "*",
        raw: bool = True,
        search_raw: bool = True,
        output: bool = False,
        n: int | None = None,
        unique: bool = False,
    ) -> Any:
        query = {"pattern": pattern, "raw": raw, "output": output, "n": n, "unique": unique}
        return self.select({"hist_access_type": "search", **query})
