"""The expressions and statements that programs are made of, as templates.

A template does one operation, because NumPy may reuse an unnamed temporary and so change a result.
Nothing here reads what is free to differ, such as the sign of a NaN. The holes are:

    {A} an array         {B} an array that broadcasts with it    {X} that, or a number
    {S} a number         {I} an index or a loop counter          {K} a small constant integer
    {M} a mask           {J} an array of integers                {V} a subscript of {A}
    {D} a dtype          {axis} an axis of {A}                   {reduce} arguments of a reduction
"""

OPERATORS = "+ + + - - * * * / / // % & | ^".split()
COMPARISONS = "< <= > >= == !=".split()
UNARY = (
    "abs sqrt exp log sin cos tanh floor ceil rint sign square negative isnan isfinite "
    "logical_not conjugate log1p arctan reciprocal trunc"
).split()
BINARY = "maximum minimum hypot arctan2 logical_and logical_or fmod add multiply".split()
REDUCTIONS = "sum sum sum mean max min prod any all argmax argmin var std".split()
MATH = "sqrt exp log sin cos floor ceil fabs isnan tanh atan".split()
CONSTANTS = "0 1 2 3 -1 7 10 255 0.5 2.0 -1.5 0.1 0.0 1e300 True".split()
CASTS = "float64 float64 float32 int64 int32 int8 uint8 bool_ complex128".split()

ELEMENTWISE = [
    *["{A} {op} {X}"] * 8,
    *["{S} {op} {A}", "{A} {cmp} {X}", "np.{unary}({A})", "np.{binary}({A}, {X})"] * 3,
    *["np.where({M}, {A}, {X})", "np.where({M}, {S}, {A})", "{A}.astype({D})", "{A} ** 2"] * 2,
    *["{A} ** {K}", "{A} ** 0.5", "-{A}", "~{A}", "abs({A})", "{A} >> {K}", "{A} << {K}"],
    *["np.clip({A}, {S}, {S})", "{A}.clip(0, 3)", "{A}.copy()", "np.round({A}, {K})"],
]
VIEWS = [
    *["{A}[{V}]"] * 12,
    *["{A}.T", "{A}.T", "{A}.ravel()", "{A}.reshape(-1)", "{A}.reshape(-1, 1)", "{A}.real"],
    *["{A}.imag", "np.flip({A}, {axis})", "np.asarray({A})", "{A}.swapaxes(0, -1)"],
    *["{A}.flatten()", "{A}.diagonal()", "np.broadcast_to({B}, {A}.shape)", "{A}.squeeze()"],
    *["np.ascontiguousarray({A})", "np.expand_dims({A}, {axis})"],
]
WHOLE = [
    *["{A}.{reduction}({reduce})"] * 8,
    *["np.{reduction}({A}, {reduce})"] * 3,
    *["{A} @ {B}", "np.dot({A}, {B})", "np.outer({A}, {B})", "{A}.T @ {A}", "{A}[{M}]", "{A}[{J}]"],
    *["np.roll({A}, {I}, {axis})", "np.diff({A}, axis={axis})", "np.cumsum({A}, {axis})"],
    *["np.concatenate(({A}, {B}))", "np.stack([{A}, {B}], {axis})", "np.linalg.norm({A})"],
    *["np.zeros_like({A})", "np.ones({A}.shape, {D})", "np.full_like({A}, {K})"],
    *["np.arange(len({A}))", "np.array([{S}, {S}, {S}])", "np.count_nonzero({A})"],
    *["np.take({A}, {J}, {axis})", "np.triu({A})", "np.trace({A})", "np.eye(len({A}))"],
]
SCALAR = [
    *["{S} {op} {S}"] * 10,
    *["{A}[{element}]"] * 8,
    *["{S} {cmp} {S}", "math.{math}({S})", "np.{unary}({S})", "{I} + {K}", "{I} % {A}.shape[0]"]
    * 2,
    *["float({S})", "int({S})", "bool({S})", "abs({S})", "-{S}", "not {S}", "round({S})"],
    *["min({S}, {S})", "max({S}, {S})", "{S} ** 2", "{S} ** {K}", "{S} >> {K}", "{S} << {K}"],
    *["{D}({S})", "{S} if {S} else {S}", "{S} and {S}", "{S} or {S}", "len({A})", "{A}.size"],
    *["{A}.shape[{axis}]", "np.{binary}({S}, {S})", "{S} < {S} <= {S}", "divmod({S}, {S})[1]"],
]
WRITES = [
    *["{A}[{V}] = {part}", "{A}[{V}] {op}= {part}", "{A} {op}= {X}"] * 4,
    *["{A}[{element}] = {S}", "{A}[{element}] {op}= {S}"] * 4,
    *["{A}[{M}] = {S}", "{A}[{M}] {op}= {S}", "{A}[{J}] = {S}", "{A}[...] = {X}", "{A}.fill({S})"],
    *["np.{binary}({A}, {X}, out={A})", "np.{unary}({B}, out={A})", "{A}[{J}] += {S}"],
    *["{A}[1:] = {A}[:-1]", "{A}[:-1] += {A}[1:]", "{A}[::-1] = {A}", "np.copyto({A}, {X})"],
]
BREAKS = ["opaque({A})", "opaque({S})", "opaque()"]
CONDITIONS = [*["{S} {cmp} {S}"] * 4, "{S}", "{I} % 2", "{A}.any()", "{A}[{element}] > 0"]
RANGES = [
    *["range(len({A}))"] * 4,
    *["range(1, len({A}))", "range(1, {A}.shape[-1] - 1)", "range(len({A}) - 1, -1, -1)"] * 2,
    *["range(3)", "range(20)", "range(0, {A}.size % 9, 2)", "reversed(range(len({A})))"],
    "range({I} % 6)",
]
