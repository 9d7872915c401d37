def play() -> None:
    raise NotImplementedError
