"""Model formulas, such as "y ~ x + C(k)".

A formula is a sum of terms, and a term is a product of factors. A factor is a column or a piece of
Python code. formulaic parses the text, supplies transforms such as `bs`, and decides the design's
columns. The factors are evaluated and multiplied here, in one way for fitted rows and for new ones.
"""

from tidyresample.frames.formulas.encoder import Encoder
from tidyresample.frames.formulas.formula import DesignMatrix, Formula
from tidyresample.frames.formulas.syntax import check_formula

__all__ = ["DesignMatrix", "Encoder", "Formula", "check_formula"]
