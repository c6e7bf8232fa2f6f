"""Text from outside, such as a sensor's name or the SDK's error."""


def printable(text: str) -> str:
    """With control characters spelt out, so that none can steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
