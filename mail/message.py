class Message:
    def __init__(self, raw: bytes, subject_tag: str = "") -> None:
        self.raw = raw
        self.text = raw.decode("latin-1")
