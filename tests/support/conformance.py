"""The tools that the MCP conformance suite's scenarios call by name."""

from dataclasses import dataclass

import kotto
from kotto import Feedback, Use, use

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)


@dataclass
class Sum:
    total: int


class Conformance:
    """Answer the conformance suite."""

    calls: Use[int] = 0  # How many sums were made.

    @use
    def add(self, a: int, b: int) -> Sum:
        """Add two numbers."""
        self.calls += 1
        return Sum(a + b)

    @use
    def test_simple_text(self) -> str:
        """Return text."""
        return "This is a simple text response for testing."

    @use
    def test_image_content(self) -> kotto.Image:
        """Return a picture."""
        return kotto.Image.from_bytes(PNG)

    @use
    def test_embedded_resource(self) -> kotto.Document:
        """Return a document."""
        return kotto.Document.from_bytes(b"This is an embedded resource.", name="note.txt")

    @use
    def test_multiple_content_types(self) -> tuple[str, kotto.Image, kotto.Document]:
        """Return all three."""
        return self.test_simple_text(), self.test_image_content(), self.test_embedded_resource()

    @use
    def test_tool_with_progress(self) -> str:
        """Report progress."""
        for done in (0, 50, 100):
            kotto.current_call().progress(done, 100)
        return "Done."

    @use
    def test_error_handling(self) -> None:
        """Fail."""
        raise Feedback("This tool always fails.")


def agent():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}},
        "additionalProperties": False,
    }
    return [Conformance(), kotto.Tool("json_schema_2020_12_tool", "Take an address.", schema, dict)]
