from bashpar.kit import Instance


def generate(dice, dials):
    codes = [dice.hex(12), dice.hex(12)]
    files = {"codes.txt": "".join(f"{code[::-1]}\n" for code in codes)}
    return Instance("Enter each line of codes.txt, backwards.", files, [["codes.txt"]], codes, 2)
