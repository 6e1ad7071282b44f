"""The expressions and statements that programs are made of, as templates.

A template makes no unnamed temporary array, because NumPy may reuse one and so change a result.
Nothing here reads what is free to differ, such as the sign of a NaN. The holes are:

    {A} an array         {B} an array that broadcasts with it    {X} that, or a number
    {S} a number         {I} an index or a loop counter          {K} a small constant integer
    {M} a mask           {J} an array of integers                {V} a subscript of {A}
    {E} an element of any array      {W} a shifted window of any array, all of one length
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
LIBRARY = [
    *["np.cumsum({A})", "np.gradient({A}, axis={axis})", "np.pad({A}, 1)", "np.tile({A}, 2)"],
    *["np.repeat({A}, 2, {axis})", "np.nan_to_num({A})", "np.isclose({A}, {X})", "np.diag({A})"],
    *["np.cross({A}, {B})", "np.vdot({A}, {B})", "np.inner({A}, {B})", "np.ptp({A}, {axis})"],
    *["np.flatnonzero({A})", "np.nonzero({M})[0]", "np.polyval([{S}, 2, {S}], {A})"],
    *["np.column_stack(({A}, {B}))", "np.vstack(({A}, {B}))", "np.append({A}, {X})"],
    *["np.linspace({S}, {S}, len({A}))", "np.meshgrid({A}, {B})[1]", "np.moveaxis({A}, 0, -1)"],
    *["np.add.outer({A}, {B})", "np.{binary}.reduce({A}, {axis})", "np.asfortranarray({A})"],
    *["np.take_along_axis({A}, {J}, {axis})", "np.split({A}, [1], {axis})[1]", "np.argsort({M})"],
    *["np.linalg.norm({A}, axis={axis})", "np.convolve({A}, {B})", "np.atleast_2d({A})"],
    *["np.lib.stride_tricks.sliding_window_view({A}, 2, {axis})", "{A}[{J}, {J}]", "{A}[..., {J}]"],
    *["np.einsum('...i->...', {A})", "np.array({A}, {D})", "np.angle({A})", "np.tril({A}, {K})"],
    *["bump({A}, {S})", "pick({S}, {A}, {B})", "box.total", "notes[-1]"],
]
EFFECTS = [
    *["box.total = {S}", "box.total = box.total + {S}", "box.last = {A}", "notes.append({S})"],
    *["notes.append({A})", "notes[0] = {A}", "bump({A}, {S})", "np.add.at({A}, {J}, {S})"],
    *["np.putmask({A}, {M}, {S})", "np.fill_diagonal({A}, {S})", "{A}[{M}] = {A}[{M}] * 2"],
    *["np.add({A}, {X}, out={A}, where={M})", "np.matmul({A}, {B}, out={A})"],
]
ELEMENTS = [
    *["{A}[{element}] = {E} {sum} {E}", "{A}[{element}] {sum}= {E} {op} {S}"] * 3,
    *["{A}[{element}] = {E} if {E} {cmp} {S} else {S}", "{A}[{element}] = max({E}, {E})"],
    *["{A}[{element}], {E} = {E}, {A}[{element}]", "{A}[{element}] = {I} {sum} {E}"],
    *["{A}[{element}] = np.{unary}({E})", "{A}[{element}] = {S}", "{A}[{element}] = {E}"],
]
READS = ["{E}", "{E} {sum} {E}", "{E} {op} {S}", "{S} {sum} {E}", "{E} if {E} > 0 else {S}"]
SWEEPS = [
    *["{C} = {C} {sum} {C}", "{C} {sum}= {C} {op} {S}", "{C} {sum}= {C} {sum} {C}"] * 2,
    *["{C} = {C}", "{C} = np.{unary}({C})", "{C} = np.{binary}({C}, {S} * {A}[0, {I}])"],
    *["{C} = {C} {op} {A}[1, {I}]", "{C}, {C} = {C} + 1, {C} * 2", "{C} = {S}"],
]
SHIFTS = ["{W} = {W}", "{W} {sum}= {W}", "{W} {sum}= {S}", "np.add({W}, {W}, out={W})"]
WINDOWS = ["{W} {sum} {W}", "{W} {sum} {W}", "{W} * {S}", "{W}", "{W}.sum({reduce})"]
BREAKS = ["opaque({A})", "opaque({S})", "opaque()"]
CONDITIONS = [*["{S} {cmp} {S}"] * 4, "{S}", "{I} % 2", "{A}.any()", "{A}[{element}] > 0"]
RANGES = [
    *["range(len({A}))"] * 4,
    *["range(1, len({A}))", "range(1, {A}.shape[-1] - 1)", "range(len({A}) - 1, -1, -1)"] * 2,
    *["range(3)", "range(20)", "range(0, {A}.size % 9, 2)", "reversed(range(len({A})))"],
    "range({I} % 6)",
]
INTERIORS = [
    *["range(1, len({A}) - 1)"] * 6,
    "range(2, len({A}) - 1, 2)",
    "range(len({A}) - 2, 0, -1)",
]
