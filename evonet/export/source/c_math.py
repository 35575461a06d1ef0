"""Single-precision replacements for libm, whose float functions take kilobytes of flash and use doubles.

Each is accurate to a few units in the last place, or absolutely to about 1e-7 near a zero. `$name` is a
function of this table, and `$static` the linkage.

A Cortex-M0 has no floating-point unit, and its compiler links a separate routine of up to 800 bytes for each
operator. There, subtraction, division and comparison are built from addition, multiplication and integers.
"""

from collections.abc import Callable, Iterable
from string import Template

_FUNCTIONS = {
    "from_bits": """\
$static float $from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}""",
    "to_bits": """\
$static uint32_t $to_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}""",
    "is_finite": """\
$static int $is_finite(float x) {
    return ($to_bits(x) & 0x7f800000UL) != 0x7f800000UL;
}""",
    "subtract": """\
$static float $subtract(float a, float b) {
#ifdef EVONET_SOFT_FLOAT
    return a + $from_bits($to_bits(b) ^ 0x80000000UL);
#else
    return a - b;
#endif
}""",
    "divide": """\
$static float $divide(float a, float b) {
#ifdef EVONET_SOFT_FLOAT
    float inverse = $from_bits(0x7ef311c7UL - $to_bits(b));  // within 13%, then Newton's method
    for (int i = 0; i < 3; i++) inverse *= $subtract(2.0f, b * inverse);
    return a * inverse;
#else
    return a / b;
#endif
}""",
    "is_less": """\
$static int $is_less(float a, float b) {
#ifdef EVONET_SOFT_FLOAT
    int32_t i = (int32_t)$to_bits(a), j = (int32_t)$to_bits(b);
    return (i < 0 ? INT32_MIN - i : i) < (j < 0 ? INT32_MIN - j : j);
#else
    return a < b;
#endif
}""",
    "is_equal": """\
$static int $is_equal(float a, float b) {
    return !$is_less(a, b) && !$is_less(b, a);
}""",
    "compute_exp": """\
// 2^k exp(r), with |r| <= ln(2) / 2 and a Taylor series.
$static float $compute_exp(float x) {
    if (!$is_less(-87.0f, x)) return 0.0f;
    if ($is_less(87.0f, x)) x = 87.0f;
    int32_t biased = (int32_t)(x * 1.44269504f + 127.5f);
    float k = (float)(127 - biased);
    float r = x + k * 0.693145752f + k * 1.42860677e-6f;
    float tail = 4.16666667e-2f + r * (8.33333333e-3f + r * 1.38888889e-3f);
    float series = 1.0f + r * (1.0f + r * (0.5f + r * (0.166666667f + r * tail)));
    return series * $from_bits((uint32_t)biased << 23);
}""",
    "compute_log": """\
// For x > 0: k ln(2) + 2 atanh((m - 1) / (m + 1)), with x = m 2^k and m within a factor of sqrt(2) of 1.
$static float $compute_log(float x) {
    uint32_t bits = $to_bits(x) + (0x3f800000UL - 0x3f3504f3UL);
    float m = $from_bits((bits & 0x007fffffUL) + 0x3f3504f3UL);
    float s = $divide($subtract(m, 1.0f), m + 1.0f);
    float t = s * s;
    float series = s * (2.0f + t * (0.666666667f + t * (0.4f + t * 0.285714286f)));
    return (float)((int32_t)(bits >> 23) - 127) * 0.693147181f + series;
}""",
    "compute_sqrt": """\
// Newton's method for 1 / sqrt(x), which needs no division.
$static float $compute_sqrt(float x) {
    float inverse = $from_bits(0x5f3759dfUL - (($to_bits(x) & 0x7fffffffUL) >> 1));
    for (int i = 0; i < 3; i++) inverse *= $subtract(1.5f, x * inverse * 0.5f * inverse);
    return x * inverse;
}""",
    "compute_tanh": """\
$static float $compute_tanh(float x) {
    return $subtract(1.0f, $divide(2.0f, $compute_exp(x + x) + 1.0f));
}""",
    "compute_floor": """\
$static float $compute_floor(float x) {
    if (($to_bits(x) & 0x7fffffffUL) >= 0x4b000000UL) return x;  // from 2^23, a float is an integer
    float truncated = (float)(int32_t)x;
    return $is_less(x, truncated) ? $subtract(truncated, 1.0f) : truncated;
}""",
    "compute_sin": """\
// (-1)^k sin(x - k pi) by a Taylor series. Beyond 2^24, float32 does not resolve a period.
$static float $compute_sin(float x) {
    if (($to_bits(x) & 0x7fffffffUL) >= 0x4b800000UL) return 0.0f;
    int32_t half_turns = (int32_t)(x * 0.318309886f + ($is_less(0.0f, x) ? 0.5f : -0.5f));
    float k = (float)-half_turns;
    float r = x + k * 3.140625f + k * 9.67502594e-4f + k * 1.50995799e-7f;
    float t = r * r;
    float tail = $subtract(1.98412698e-4f, t * $subtract(2.75573192e-6f, t * 2.50521084e-8f));
    float series = r * $subtract(1.0f, t * $subtract(0.166666667f, t * $subtract(8.33333333e-3f, t * tail)));
    return half_turns % 2 ? -series : series;
}""",
}


def format_math_functions(names: Iterable[str], linkage: str, format_identifier: Callable[[str], str]) -> str:
    """Return the definitions of the functions `names`, and of those that they call."""
    required = set(names)
    for name, text in reversed(_FUNCTIONS.items()):
        if name in required:
            required.update(Template(text).get_identifiers())
    identifiers = {name: format_identifier(name) for name in _FUNCTIONS}
    return "".join(
        Template(text).substitute(identifiers, static=linkage) + "\n\n"
        for name, text in _FUNCTIONS.items()
        if name in required
    )
