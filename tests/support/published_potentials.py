"""Pair potentials from the literature, written as people write them for OpenMM."""

import numpy as np

from oclnb import Potential

MIXED = "; s = (s1 + s2)/2; e = sqrt(e1*e2)"
DAMPING = (
    "; f10 = f8 - ex*(x^9/362880 + x^10/3628800); f8 = f6 - ex*(x^7/5040 + x^8/40320)"
    "; f6 = 1 - ex*(1 + x + x^2/2 + x^3/6 + x^4/24 + x^5/120 + x^6/720); ex = exp(-x); x = 12*r/s"
)
# Each uses a size s and a depth e, which are given for each atom.
FORMULAS = {
    "Lennard-Jones": "4*e*(square(x) - x); x = cube(square(s*recip(r)))",
    "9-6": "e*(2*(s/r)^9 - 3*(s/r)^6)",
    "12-10": "e*(5*(s/r)^12 - 6*(s/r)^10)",
    "12-6-4": "4*e*((s/r)^12 - (s/r)^6) - 0.01*e/r^4",
    "Mie": "n/(n - m)*(n/m)^(m/(n - m))*e*((s/r)^n - (s/r)^m); n = 13.7; m = 6.2",
    "Mie 50-49": "134.55*e*((s/r)^50 - (s/r)^49)",
    "WCA": "step(2^(1/6)*s - r)*(4*e*((s/r)^12 - (s/r)^6) + e)",
    "Ashbaugh-Hatch": "select(step(r - 2^(1/6)*s), h*lj, lj + (1 - h)*e); h = 0.6"
    "; lj = 4*e*((s/r)^12 - (s/r)^6)",
    "Wang-Frenkel": "e*((s/r)^2 - 1)*((3*s/r)^2 - 1)^2*step(3*s - r)/50",
    "buffered 14-7": "e*(1.07/(p + 0.07))^7*(1.12/(p^7 + 0.12) - 2); p = r/s",
    "soft 14-7": "l^5*e*1.07^7/(a + (p + 0.07)^7)*(1.12/(a + p^7 + 0.12) - 2)"
    "; p = r/s; a = 0.7*(1 - l)^2; l = 0.6",
    "Beutler": "l*4*e*x*(x - 1); x = (s/d)^6; d = s*(0.5*(1 - l) + (r/s)^6)^(1/6); l = 0.4",
    "Gapsys": "select(step(r - c), lj, e*(30*(r - c)^2 - 2*(r - c)))"
    "; lj = 4*e*((s/r)^12 - (s/r)^6); c = 1.2*s",
    "exp-6": "e/(1 - 6/a)*(6/a*exp(a*(1 - r/s)) - (s/r)^6); a = 14",
    "Born-Mayer-Huggins": "e*exp((s - r)/0.0317) - 0.007*e/r^6 - 0.0001*e/r^8",
    "Tang-Toennies": "e*(3e5*ex - f6*(s/r)^6 - f8*(s/r)^8 - f10*(s/r)^10)" + DAMPING,
    "Aziz": "e*(1.1e5*exp(-10.8*x - 1.8*x^2) - F*(1.1/x^6 + 0.56/x^8 + 0.35/x^10))"
    "; F = select(step(1.36 - x), exp(-(1.36/x - 1)^2), 1); x = r/s",
    "Becke-Johnson": "-e*s^6/(r^6 + (0.4*s + 0.2)^6) - e*s^8/(r^8 + (0.4*s + 0.2)^8)",
    "zero damping": "-e*(s/r)^6/(1 + 6*(r/(1.2*s))^-14)",
    "Fermi damping": "-e*(s/r)^6/(1 + exp(-20*(r/s - 1)))",
    "Morse": "e*(exp(-2*a*(r - s)) - 2*exp(-a*(r - s))); a = 17",
    "Rydberg": "-e*(1 + a*x)*exp(-a*x); x = r - s; a = 20",
    "double exponential": "e*(b*exp(a)/(a - b)*exp(-a*r/s) - a*exp(b)/(a - b)*exp(-b*r/s))"
    "; a = 16.8; b = 4.4",
    "Yukawa": "e*s*exp(-3*(r - s))/r",
    "ZBL": "1e3*e/r*(0.18175*exp(-3.1998*x) + 0.50986*exp(-0.94229*x) + 0.28022*exp(-0.4029*x)"
    " + 0.02817*exp(-0.20162*x)); x = 20*r/s",
    "Slater": "1e3*e*(x^2/3 + x + 1)*exp(-x); x = 10*r/s",
    "Thole": "e/r*(1 - (1 + u/2)*exp(-u)); u = 2.6*r/s",
    "Gaussian charges": "e*erf(r/(sqrt(2)*s))/r",
    "Wolf": "e*(erfc(r/s)/r - erfc(0.9/s)/0.9)",
    "Gaussian core": "e*exp(-(r/s)^2)",
    "GEM-4": "e*exp(-(r/s)^4)",
    "DPD": "25*e*s*max(0, 1 - r/(2*s))^2",
    "Hertz": "e*max(0, 1 - r/(2*s))^2.5",
    "soft cosine": "e*(1 + cos(3.14159265*r/(2*s)))*step(2*s - r)",
    "Cooke": "-e*step(r - s)*step(s + w - r)*cos(3.14159265*(r - s)/(2*w))^2; w = 0.4",
    "Stillinger-Weber": "select(step(1.8 - x), 7.05*e*(0.6/x^4 - 1)*exp(1/(x - 1.8)), 0); x = r/s",
    "Kihara": "4*e*(x^12 - x^6); x = (s - 0.06)/(r - 0.06)",
    "Hamaker": "-e/6*(2*a^2/(r^2 - 4*a^2) + 2*a^2/r^2 + log(1 - 4*a^2/r^2)); a = s/2.5",
    "Friedel": "e*((s/r)^15 + cos(8*r/s - 0.5)*(s/r)^3)",
    "square shoulder": "e*((s/r)^14 + (1 - tanh(30*(r/s - 1.5)))/2)",
    "flat bottom": "e*(max(0, abs(r - 2*s) - 0.1)^2 + min(0, r - 2*s)^2)",
    "other functions": "e*(sec(r) + csc(r + s) + cot(r) + atan2(r - 0.6, s - r) + atan2(s, r)"
    " + floor(40*s)*r + ceil(40*s)*r^2)",
}
# A part of each is beyond float32 at some distance, and the whole is not.
OVERFLOWING = {
    "logistic": "-e/(1 + exp(200*(r - 1.3*s)))",
    "steep Mie": "e*(s^100/r^100 - s^50/r^50)",
    "softplus": "e*log(1 + exp(300*(r - 2*s)))/300",
    "sigmoid": "e*x/(1 + x); x = exp(250*(r - 1.5*s))",
    "rational switch": "e/(1 + (r/(1.3*s))^140) + e*r^1.5/sqrt(1 + (r/s)^120.5)",
    "hyperbolic": "e*(1/cosh(x)^2 + sinh(x)/cosh(x))*(s/r)^3*50; x = 180*(r - s)",
    "scaled erfc": "e*exp(x^2)*erfc(x)*(s/r)^12 + e*exp(x^2)*erfc(x)/50; x = 3.5*r/s",
    "large constants": "1e60*e*exp(-138 - 3*r/s) + step(r - s)*1e-50/(1e-50*r + 1e-51)",
}


def published(name, system):
    rng = np.random.default_rng(3)
    sizes, depths = rng.uniform([[0.3], [0.5]], [[0.33], [1.2]], (2, system.n_atoms))
    return Potential((FORMULAS | OVERFLOWING)[name] + MIXED, s=sizes, e=depths)
