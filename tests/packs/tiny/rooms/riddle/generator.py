from bashpar.kit import Instance


def generate(dice, dials):
    word = dice.hex(dials["digits"])
    files = {"clue.txt": word[::-1] + "\n", "other.txt": "nothing\n"}
    return Instance("The word is in clue.txt, backwards.", files, [["clue.txt"]], word)
