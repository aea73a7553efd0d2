from pydantic_core import from_json

from oddroad.core.names import strict_json


def test_a_strict_parser_reads_any_name():
    text = strict_json({"name": "é\x1b\n\\\udcff😀"})
    assert text.isascii()
    assert from_json(text) == {"name": "é\x1b\n\\\\udcff😀"}
