"""Finds the handler of a function, and loads its module if this is the first use."""

from guardjit.compiler.lowering.core.table import HANDLERS, Handler
from guardjit.compiler.on_demand import Index

# By the last part of a name: "sum" also stands for "ndarray.sum", and "norm" for "linalg.norm".
INDEX = Index(
    "guardjit.compiler.lowering",
    {
        "core.masks": "extract flatnonzero nonzero",
        "core.views": """
            atleast_1d atleast_2d broadcast_to diagonal expand_dims flip fliplr flipud
            matrix_transpose moveaxis sliding_window_view split squeeze swapaxes transpose
        """,
        "functions.binning": "bincount histogram",
        "functions.compositions": """
            allclose angle around array_equal clip isclose nan_to_num polyval round tril triu
        """,
        "functions.conversion": """
            array asanyarray asarray ascontiguousarray asfortranarray astype copy
        """,
        "functions.convolution": "convolve correlate",
        "functions.creation": """
            arange diag empty empty_like eye full full_like identity indices linspace ndarray ones
            ones_like tri zeros zeros_like
        """,
        "functions.differences": "diff gradient",
        "functions.joining": """
            append atleast_3d column_stack concatenate delete dstack hstack insert meshgrid repeat
            roll stack tile vstack
        """,
        "functions.linear_algebra": "cholesky det eigh eigvalsh inv slogdet solve",
        "functions.order_statistics": """
            median nanmedian nanpercentile nanquantile percentile quantile
        """,
        "functions.padding": "pad",
        "functions.reshaping": "flatten ravel reshape",
        "functions.sorting": "argsort interp searchsorted sort",
        "functions.windows": "bartlett blackman hamming hanning",
        "reductions.contractions": "einsum",
        "reductions.missing_values": """
            nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmin nanprod nanstd nansum
            nanvar
        """,
        "reductions.moments": "average mean std var",
        "reductions.products": "cross dot imatmul inner matmul norm outer vdot",
        "reductions.reducing": """
            all amax amin any argmax argmin count_nonzero cumprod cumsum max min prod ptp reduce sum
            trace
        """,
    },
)


def handler_for(name: str) -> Handler | None:
    if name not in HANDLERS:
        INDEX.load(name.rpartition(".")[2])
    return HANDLERS.get(name)
