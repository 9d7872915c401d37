def a2a() -> None:
    raise NotImplementedError
