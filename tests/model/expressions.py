"""Random expressions, as templates in which {0}, {1}, … stand for columns.

Doubles are small multiples of a power of two, so that arithmetic on them is exact in both engines. A "rough" double,
such as an average, is the same in both but takes no part in arithmetic.
"""

from random import Random
from typing import NamedTuple

Types = tuple[str, ...]

CONSTANTS = {
    "int": ["0", "1", "2", "3"],
    "double": ["0e0", "5e-1", "1e0"],
    "rough": ["5e-1", "1e0"],
    "text": ["'a'", "'b'", "'a text that is long'"],
    "bool": ["true", "false"],
}

# Each names the types of its holes. They mean the same in Weir and DuckDB.
FORMS = {
    "int": [
        ("({} + {})", "int int"),
        ("({} - {})", "int int"),
        ("({} % 2)", "int"),
        ("abs({})", "int"),
        ("nullif({}, 1)", "int"),
        ("coalesce({}, 0)", "int"),
        ("length({})", "text"),
        ("CASE WHEN {} THEN {} END", "bool int"),
    ],
    "double": [("({} + {})", "double double"), ("({} * ({} % 3))", "double int"), ("CAST({} AS DOUBLE)", "int")],
    "text": [("({} || 'x')", "text"), ("coalesce({}, 'b')", "text"), ("upper({})", "text")],
    "bool": [
        ("({} AND {})", "bool bool"),
        ("({} OR {})", "bool bool"),
        ("(NOT {})", "bool"),
        ("({} IN (0, 2, 3))", "int"),
        ("({} BETWEEN 1 AND 3)", "int"),
        ("({} LIKE 'a%')", "text"),
        ("({0} <> 0 AND 4 % {0} = 0)", "int"),  # fails, unless the left conjunct guards the right
    ],
}


class Expr(NamedTuple):
    sql: str
    type: str


class Call(NamedTuple):
    """An aggregate as each engine spells it; an OVER clause goes in place of each @."""

    weir: str
    duckdb: str
    type: str


def column(index: int) -> str:
    return f"{{{index}}}"


def columns_of(types: Types, wanted: str, base: int = 0) -> list[str]:
    return [column(base + index) for index, name in enumerate(types) if name == wanted]


def value(rng: Random, types: Types, wanted: str, depth: int = 1, base: int = 0) -> str:
    """An expression of one type. It uses a column if it can."""
    candidates = columns_of(types, wanted, base)
    if depth > 0 and wanted in FORMS and rng.random() < 0.3:
        form, holes = rng.choice(FORMS[wanted])
        return form.format(*(value(rng, types, hole, depth - 1, base) for hole in holes.split()))
    if wanted == "bool" and (not candidates or rng.random() < 0.5):
        return comparison(rng, types, base)
    return rng.choice(candidates or CONSTANTS[wanted])


def comparison(rng: Random, types: Types, base: int) -> str:
    index = rng.randrange(len(types))
    if rng.random() < 0.15:
        return f"({column(base + index)} IS {rng.choice(['', 'NOT ', 'NOT '])}NULL)"
    other = rng.choice(columns_of(types, types[index], base) + CONSTANTS.get(types[index], []) * 2)
    return f"({column(base + index)} {rng.choice(['=', '<>', '<', '<=', '>', '>=', '>='])} {other})"


def any_value(rng: Random, types: Types) -> Expr:
    """An expression that uses a column, and so is never taken for a position."""
    wanted = rng.choice(types) if rng.random() < 0.9 else rng.choice(["int", "double", "bool"])
    sql = value(rng, types, wanted)
    return Expr(sql, wanted) if "{" in sql else any_value(rng, types)


def key(rng: Random, types: Types) -> Expr:
    """Leading columns have the fewest values."""
    index = min(rng.randrange(len(types)), rng.randrange(len(types)), rng.randrange(len(types)))
    return Expr(column(index), types[index]) if rng.random() < 0.8 else any_value(rng, types)


def match(rng: Random, left: Types, right: Types, operators: list[str]) -> str:
    """Compares a column of each side; those of the right side follow those of the left."""

    def comparable(a: str, b: str) -> bool:
        return a == b or ({a, b} <= {"int", "double", "rough"} and rng.random() < 0.2)

    pairs = [(i, j) for i, a in enumerate(left) for j, b in enumerate(right) if comparable(a, b)]
    if not pairs:
        return value(rng, left + right, "bool")
    i, j = rng.choices(pairs, [1 / (1 + i + j) for i, j in pairs])[0]
    sides = [column(i), column(len(left) + j)]
    if left[i] == "int" and rng.random() < 0.1:
        sides[0] = f"({sides[0]} + 1)"
    rng.shuffle(sides)
    return f"({sides[0]} {rng.choice(operators)} {sides[1]})"


def pairing(rng: Random, left: Types, right: Types) -> list[str]:
    """The conjuncts of a join or a correlation: keys, a residual condition, both or neither."""
    equal = ["="] * 6 + ["IS NOT DISTINCT FROM"]
    conjuncts = [match(rng, left, right, equal) for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))]
    if rng.random() < 0.25:
        conjuncts.append(match(rng, left, right, ["<", "<=", "<>", ">"]))
    if rng.random() < 0.15:
        conjuncts.append(value(rng, left + right, "bool"))
    return conjuncts


PLAIN = ["count(*)", "count(*)", "count", "sum", "sum", "avg", "min", "max", "max"]
RARE = ["var_samp", "var_pop", "stddev_samp", "stddev_pop", "median", "quantile", "bool_and", "bool_or"]
ORDERED = ["first", "last"]
BY_KEY = ["arg_min", "arg_max"]


def aggregate(rng: Random, types: Types, names: list[str], base: int = 0) -> Call:
    name = rng.choice(names)
    condition = value(rng, types, "bool", base=base) if rng.random() < 0.15 else ""
    tail = f" FILTER (WHERE {condition})@" if condition else "@"
    if name == "count(*)":
        return Call(name + tail, name + tail, "int")
    takes_any = name in ["count", "min", "max", *ORDERED, *BY_KEY]
    wanted = (
        rng.choice([name for name in types if name != "bool"] or ["int"])
        if takes_any
        else rng.choice(["int", "double"])
    )
    wanted = "bool" if name.startswith("bool") else wanted
    argument = value(rng, types, wanted, base=base)
    if "{" not in argument:
        return aggregate(rng, types, ["count(*)"], base)
    if name in ORDERED:
        return Call(f"{name}({argument}){tail}", f"{name}({argument} ORDER BY x.n){tail}", wanted)
    if name in BY_KEY:
        by = column(base + rng.randrange(len(types)))
        order = f"{by} {'DESC' if name == 'arg_max' else 'ASC'}, {argument}"
        known = f"{by} IS NOT NULL AND {argument} IS NOT NULL"
        first = f"first({argument} ORDER BY {order}) FILTER (WHERE {known} AND {condition or 'true'})"
        return Call(f"{name}({argument}, {by}){tail}", first, wanted)
    distinct = "DISTINCT " if rng.random() < 0.15 else ""
    call = f"({distinct}{argument}){tail}"
    if name == "avg":
        return Call(name + call, f"(CAST(sum{call} AS DOUBLE) / count{call})", "rough")
    if name in ("median", "quantile"):
        fraction = 0.5 if name == "median" else rng.choice([0, 0.25, 0.75, 1])
        weir = name + call if name == "median" else f"quantile({distinct}{argument}, {fraction}){tail}"
        return Call(weir, f"quantile_cont({distinct}CAST({argument} AS DOUBLE), {fraction}){tail}", "rough")
    if name.startswith(("var", "stddev")):
        # DuckDB's last digits differ, so they are cut off, away from any value that is likely to occur.
        cut = f"floor({name}({distinct}CASE WHEN abs({argument}) < 50 THEN {argument} END){tail} * 64 + 0.3712345)"
        return Call(cut, cut, "double")
    return Call(name + call, name + call, "int" if name == "count" else wanted)
