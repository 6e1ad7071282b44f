"""The functions that may stay in a graph as calls: they change nothing and run no user code."""

_GROUPS = {
    "": """
        all allclose amax amin angle any append arange argmax argmin argpartition argsort argwhere
        around array array_equal array_equiv array_split asanyarray asarray asarray_chkfinite
        ascontiguousarray asfortranarray astype atleast_1d atleast_2d atleast_3d average bartlett
        bincount blackman block broadcast_shapes broadcast_to choose clip column_stack compress
        concatenate convolve copy corrcoef correlate count_nonzero cov cross cumprod cumsum
        cumulative_prod cumulative_sum delete diag diag_indices diag_indices_from diagflat diagonal
        diff digitize dot dsplit dstack ediff1d einsum empty empty_like expand_dims extract eye fix
        flatnonzero flip fliplr flipud full full_like geomspace gradient hamming hanning histogram
        histogram2d histogram_bin_edges histogramdd hsplit hstack i0 identity imag indices inner
        insert interp intersect1d isclose iscomplex isin isneginf isposinf isreal ix_ kaiser kron
        lexsort linspace logspace matrix_transpose max mean median meshgrid min moveaxis nan_to_num
        nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile
        nanprod nanquantile nanstd nansum nanvar ndim nonzero ones ones_like outer packbits pad
        partition percentile poly polyadd polyder polydiv polyfit polyint polymul polysub polyval
        prod ptp quantile ravel ravel_multi_index real real_if_close repeat reshape resize roll
        rollaxis roots rot90 round searchsorted select setdiff1d setxor1d shape sinc size sort
        sort_complex split squeeze stack std sum swapaxes take take_along_axis tensordot tile trace
        transpose trapezoid tri tril tril_indices tril_indices_from trim_zeros triu triu_indices
        triu_indices_from union1d unique unique_all unique_counts unique_inverse unique_values
        unpackbits unravel_index unstack unwrap vander var vdot vsplit vstack where zeros zeros_like
    """,
    "linalg.": """
        cholesky cond cross det diagonal eig eigh eigvals eigvalsh inv lstsq matmul matrix_norm
        matrix_power matrix_rank matrix_transpose multi_dot norm outer pinv qr slogdet solve svd
        svdvals tensordot tensorinv tensorsolve trace vecdot vector_norm
    """,
    "fft.": """
        fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn
        rfft rfft2 rfftfreq rfftn
    """,
    "lib.scimath.": "arccos arcsin arctanh log log10 log2 logn power sqrt",
    "lib.stride_tricks.": "as_strided sliding_window_view",
    "polynomial.polynomial.": "polyder polyfit polyint polymul polyval polyval2d polyvander",
    "polynomial.chebyshev.": "chebder chebfit chebval chebvander",
    "polynomial.legendre.": "legder legfit leggauss legval legvander",
    "polynomial.hermite.": "hermgauss hermval",
    "ndarray.": """
        all any argmax argmin argpartition argsort astype choose clip compress conj conjugate copy
        cumprod cumsum diagonal dot flatten item max mean min nonzero prod ravel repeat reshape
        round searchsorted squeeze std sum swapaxes take trace transpose var view
    """,
    "generic.": """
        all any astype clip copy flatten item max mean min prod ravel reshape round squeeze sum view
    """,
    "ufunc.": "accumulate outer reduce reduceat",
    "operator.": """
        abs add and_ contains eq floordiv ge getitem gt index inv invert le lshift lt matmul mod mul
        ne neg not_ or_ pos pow rshift sub truediv truth xor
    """,
    "builtins.": "abs bool complex divmod float int pow",
}

PURE = frozenset(prefix + name for prefix, names in _GROUPS.items() for name in names.split())

# Options by which a function on that list would write to an argument, with their harmless values.
HARMLESS = {"out": None, "overwrite_input": False}
HARMLESS_IN = {"nan_to_num": {"copy": True}}

# Functions whose `out` may be served by writing the result there afterwards, with its position.
OUT_POSITIONS = {
    "dot": 2,
    "matmul": 2,
    "outer": 2,
    "round": 2,
    "take": 3,
    **dict.fromkeys(("max", "min", "amax", "amin", "argmax", "argmin", "any", "all"), 2),
    **dict.fromkeys(("sum", "prod", "mean", "cumsum", "cumprod"), 3),
}
