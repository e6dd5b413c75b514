/* The little real arithmetic that the library needs, so that it need not load libm into every process. Any thread. */
#pragma once

#include "core/base/base.h"

#include <math.h>
#include <string.h>

/* The natural logarithm of a positive number, to about nine digits. */
static inline double real_log(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    /* Split so that the mantissa lies between the square roots of 1/2 and 2. */
    int64_t exponent = (int64_t)(bits - 0x3fe6a09e667f3bcd) >> 52;
    bits -= (uint64_t)exponent << 52;
    memcpy(&value, &bits, sizeof bits);
    double s = (value - 1) / (value + 1), q = s * s;
    return (double)exponent * M_LN2 +
           2 * s * ((1 + q * (1.0 / 3)) + q * q * ((1.0 / 5 + q * (1.0 / 7)) + q * q * (1.0 / 9)));
}

static inline double real_exp(double power)
{
    double x = (power < -700 ? -700 : power > 700 ? 700 : power) / 4096, sum = 1;
#pragma GCC unroll 10
    for (int term = 10; term > 0; term--)
        sum = 1 + sum * (x * (1.0 / term));
    for (int i = 0; i < 12; i++)
        sum *= sum;
    return sum;
}

/* The chance that a standard normal value is below `z`, to within 0.0002. */
static inline double normal_below(double z)
{
    return 1 / (1 + real_exp(-z * (1.5976 + 0.070566 * z * z)));
}

/* NAN unless both were measured and `whole` is positive. */
static inline double ratio(int64_t part, int64_t whole)
{
    return part == UNMEASURED || whole <= 0 ? NAN : (double)part / (double)whole;
}
