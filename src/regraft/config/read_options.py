"""What a reader of files needs to know. A run's sets are such options, and have the keys for training besides."""

from dataclasses import dataclass

from regraft.config.data_schema import ReadConfig


@dataclass(kw_only=True)
class ReadOptions(ReadConfig):
    path: str | None = None
    key: str = "data"
    """What messages call the file."""
    reference_columns: list[str] | None = None
    sentence_weights_column: str | None = None
    word_weights_column: str | None = None

    @property
    def purpose(self) -> str:
        """`train`, `dev` or `test`, which chooses among the splits of a saved data set."""
        return "train"

    @property
    def languages(self) -> tuple[str, str]:
        return str(self.source_lang), str(self.target_lang)

    @property
    def columns(self) -> list[str]:
        """Every column that the options name."""
        single = [self.source_column, self.target_column, self.sentence_weights_column, self.word_weights_column]
        return [*filter(None, single), *(self.reference_columns or ()), *(self.where or ())]

    def option(self, name: str) -> str:
        """Return the config key that a message tells the user to set."""
        shared = self.key == "data.train" and hasattr(ReadConfig, name)
        return f"data.{name}" if shared else f"{self.key}.{name}"
