def split(cents: int, people: int) -> list[int]:
    """What each person pays."""
    return [cents // people] * people
