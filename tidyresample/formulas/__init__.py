"""From a formula and a frame to a design matrix. formulaic parses and evaluates the formula."""

from tidyresample.formulas.matrices import DesignMatrix, Encoder, Formula
from tidyresample.formulas.syntax import check_formula

__all__ = ["DesignMatrix", "Encoder", "Formula", "check_formula"]
