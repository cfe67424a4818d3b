"""JSON can spell half of a surrogate pair, which can be neither sent, hashed nor tokenized."""


def encodable(text: str) -> str:
    """The text with a question mark for each such half."""
    return text.encode("utf-8", "replace").decode("utf-8")
