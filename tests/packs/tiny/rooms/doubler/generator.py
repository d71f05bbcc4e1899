from bashpar.kit import Instance, Program


def generate(dice, dials):
    factor = dice.between(10**6, 10**9)
    return Instance(
        brief="Write tool.sh, which multiplies the number on its stdin by that in factor.txt.",
        files={"factor.txt": f"{factor}\n"},
        evidence=[["factor.txt"]],
        answer=factor,
        program=Program(["bash", "tool.sh"], ["tool.sh"]),
    )
