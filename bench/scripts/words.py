"""Dictionaries, calls and strings. The argument is the number of rounds."""

import random
import sys


class Index:
    def __init__(self) -> None:
        self.places: dict[str, list[int]] = {}

    def add(self, word: str, place: int) -> None:
        self.places.setdefault(signature(word), []).append(place)

    def summary(self) -> str:
        largest = sorted(self.places.items(), key=lambda item: (-len(item[1]), item[0]))[:50]
        return ",".join(f"{key}:{len(places)}" for key, places in largest)


def signature(word: str) -> str:
    return "".join(sorted(word.lower().replace("e", "")))


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def main() -> None:
    chance = random.Random(1)
    checksum = 0
    for _ in range(int(sys.argv[1])):
        text = " ".join(f"W{chance.randrange(1 << 16):x}" for _ in range(1500))
        index = Index()
        for place, word in enumerate(text.split()):
            index.add(word, place)
        for character in index.summary():
            checksum = (checksum * 31 + ord(character)) % 1_000_000_007
        checksum += fibonacci(19)
    print(checksum)


if __name__ == "__main__":
    main()
